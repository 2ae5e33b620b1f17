- says: "add `other` to the list"
  follow:
  - {op: replace, path: /Job render/metadata/annotations/flavorguard.dev~1allowed-flavors, value: "spot,other"}
- says: "give ResourceFlavor `other` a node label that no other flavor has"
  follow:
  - {op: add, path: /ResourceFlavor other/spec, value: {nodeLabels: {karpenter.sh/capacity-type: on-demand}}}
