- says: "write `pool: batch`"
  follow:
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels/pool, value: batch}
- says: "put `tier: batch` on the flavor's Nodes"
  given:
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {tier: batch}}
  follow:
  - {op: add, path: /Node node-1/metadata/labels/tier, value: batch}
- says: "put `flavor-without-nodes: REASON` in the flavor's flavorguard.dev/ignore"
  given:
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {tier: batch}}
  follow:
  - {op: add, path: /ResourceFlavor batch/metadata/annotations, value: {flavorguard.dev/ignore: "flavor-without-nodes: on order"}}
- says: "add `tier: batch` to spec.template.metadata.labels of NodePool general"
  given:
  - {op: remove, path: /Node node-1}
  - {op: add, path: /NodePool general, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}]}}}}}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {tier: batch}}
  follow:
  - {op: add, path: /NodePool general/spec/template/metadata, value: {labels: {tier: batch}}}
- says: "write c6i"
  given:
  - {op: remove, path: /Node node-1}
  - {op: add, path: /NodePool general, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}]}}}}}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {karpenter.k8s.aws/instance-family: m7a}}
  follow:
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels/karpenter.k8s.aws~1instance-family, value: c6i}
- says: "add a NodePool that allows m7a"
  given:
  - {op: remove, path: /Node node-1}
  - {op: add, path: /NodePool general, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: general}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i]}]}}}}}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {karpenter.k8s.aws/instance-family: m7a}}
  follow:
  - {op: add, path: /NodePool amd, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: amd}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m7a]}]}}}}}
- says: "put example.com/rack on the Nodes"
  given:
  - {op: add, path: /Topology racks, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: example.com/rack}]}}}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels/pool, value: batch}
  - {op: add, path: /ResourceFlavor batch/spec/topologyName, value: racks}
  follow:
  - {op: add, path: /Node node-1/metadata/labels/example.com~1rack, value: r1}
- says: "kubectl uncordon node-1"
  given:
  - {op: add, path: /Topology racks, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: racks}, spec: {levels: [{nodeLabel: example.com/rack}]}}}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels/pool, value: batch}
  - {op: add, path: /ResourceFlavor batch/spec/topologyName, value: racks}
  - {op: add, path: /Node node-1/metadata/labels/example.com~1rack, value: r1}
  - {op: add, path: /Node node-1/spec, value: {unschedulable: true}}
  follow:
  - {op: remove, path: /Node node-1/spec}
- says: "move it to spec.nodeLabels"
  given:
  - {op: remove, path: /ResourceFlavor batch/spec/nodeLabels}
  - {op: add, path: /ResourceFlavor batch/metadata/labels, value: {pool: batch}}
  follow:
  - {op: move, from: /ResourceFlavor batch/metadata/labels, path: /ResourceFlavor batch/spec/nodeLabels}
