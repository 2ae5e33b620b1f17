- says: "write memory, here and in each flavor's resources"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/coveredResources/1, value: memory}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/1/name, value: memory}
