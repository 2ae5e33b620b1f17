- says: "did you mean research?"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/cohortName, value: research}
