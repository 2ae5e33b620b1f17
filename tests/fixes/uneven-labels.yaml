- says: "give every flavor of this group the same label keys"
  follow:
  - {op: add, path: /ResourceFlavor slow/spec/nodeLabels/karpenter.k8s.aws~1instance-family, value: c6a}
  - {op: add, path: /ResourceFlavor c6i/spec/nodeLabels/pool, value: fast}
