- says: "move nvidia.com/gpu into the group of cpu and memory, with one flavor for each kind of machine"
  follow:
  - {op: remove, path: /ClusterQueue batch/spec/resourceGroups/1}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/coveredResources/-, value: nvidia.com/gpu}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/-, value: {name: g5, resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 32Gi}]}}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/-, value: {name: nvidia.com/gpu, nominalQuota: 0}}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1/resources/-, value: {name: nvidia.com/gpu, nominalQuota: 4}}
- says: "give that group a flavor without labels instead"
  follow:
  - {op: add, path: /ResourceFlavor any, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}, spec: {}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/name, value: any}
