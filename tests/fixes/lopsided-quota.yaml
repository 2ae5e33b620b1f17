- says: "give c6i the memory that goes with its cpu"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/1/nominalQuota, value: 16Gi}
- says: "set both to 0"
  given:
  - {op: add, path: /ResourceFlavor m6i, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: m6i}, spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m6i}}}}
  - {op: add, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/-, value: {name: m6i, resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 32Gi}]}}
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 0}
