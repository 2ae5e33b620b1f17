- says: "give the unit: 64Gi"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/1/nominalQuota, value: 64Gi}
