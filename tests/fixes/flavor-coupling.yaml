- says: "put cpu and memory in one resource group with one list of flavors"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups, value: $example}
- says: "give them no flavor in common"
  follow:
  - {op: add, path: /ResourceFlavor any, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}, spec: {}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/1/flavors, value: [{name: any, resources: [{name: memory, nominalQuota: 64Gi}]}]}
