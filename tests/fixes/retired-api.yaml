- says: "use kueue.x-k8s.io/v1beta2"
  follow:
  - {op: replace, path: /ClusterQueue batch/apiVersion, value: kueue.x-k8s.io/v1beta2}
  - {op: remove, path: /ClusterQueue batch/spec/resources}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups, value: $example}
