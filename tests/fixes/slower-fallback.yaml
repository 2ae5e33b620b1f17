- says: "remove c5 from this queue"
  follow:
  - {op: remove, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1}
- says: "setting flavorguard.dev/cpu-baseline to c5"
  follow:
  - {op: add, path: /ClusterQueue batch/metadata/annotations, value: {flavorguard.dev/cpu-baseline: "c5"}}
- says: "set flavorguard.dev/cpu-baseline to the slowest family that will do, such as c7a"
  given:
  - {op: remove, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1}
  - {op: replace, path: /ResourceFlavor c6i/spec/nodeLabels, value: {karpenter.sh/nodepool: mixed}}
  - {op: add, path: /NodePool mixed, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: mixed}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5a, c7a]}]}}}}}
  follow:
  - {op: add, path: /ClusterQueue batch/metadata/annotations, value: {flavorguard.dev/cpu-baseline: "c7a"}}
