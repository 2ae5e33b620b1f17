- says: "memory"
  follow:
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/-, value: {name: memory, nominalQuota: 32Gi}}
