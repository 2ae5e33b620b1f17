- says: "write spot"
  follow:
  - {op: replace, path: /ResourceFlavor spot/spec/nodeLabels/karpenter.sh~1capacity-type, value: spot}
- says: "did you mean c6i?"
  given:
  - {op: replace, path: /ResourceFlavor spot/spec/nodeLabels, value: {karpenter.k8s.aws/instance-family: c6l}}
  follow:
  - {op: replace, path: /ResourceFlavor spot/spec/nodeLabels/karpenter.k8s.aws~1instance-family, value: c6i}
- says: "declare it with a MachineFamily"
  given:
  - {op: replace, path: /ResourceFlavor spot/spec/nodeLabels, value: {karpenter.k8s.aws/instance-family: c6l}}
  follow:
  - {op: add, path: /MachineFamily c6l, value: {apiVersion: flavorguard.dev/v1alpha1, kind: MachineFamily, metadata: {name: c6l}, spec: {like: c6i}}}
