- says: "remove onFlavors"
  follow:
  - {op: remove, path: /ClusterQueue batch/spec/admissionChecksStrategy/admissionChecks/0/onFlavors}
