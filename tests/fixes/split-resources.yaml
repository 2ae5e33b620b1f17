- says: "cover cpu and memory in spec.resourceGroups[0], and give each of its flavors a quota for each"
  follow:
  - {op: remove, path: /ClusterQueue batch/spec/resourceGroups/1}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/coveredResources/-, value: memory}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/-, value: {name: memory, nominalQuota: 32Gi}}
