- says: "run fewer or smaller pods at once"
  follow:
  - {op: replace, path: /Job render/spec/parallelism, value: 32}
- says: "ask an admin for more quota"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 80}
