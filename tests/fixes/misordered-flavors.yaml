- says: "list the flavors in this order: spot, on-demand"
  follow:
  - {op: move, from: /ClusterQueue batch/spec/resourceGroups/0/flavors/1, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0}
- says: "list the flavors in this order: spot, on-demand"
  given:
  - {op: add, path: /NodePool spot, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: spot}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}]}}}}}
  - {op: replace, path: /ResourceFlavor spot/spec/nodeLabels, value: {karpenter.sh/nodepool: spot}}
  - {op: add, path: /NodePool on-demand, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: on-demand}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}]}}}}}
  - {op: replace, path: /ResourceFlavor on-demand/spec/nodeLabels, value: {karpenter.sh/nodepool: on-demand}}
  follow:
  - {op: move, from: /ClusterQueue batch/spec/resourceGroups/0/flavors/1, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0}
