- says: "add a label to c6i that distinguishes its nodes from theirs"
  follow:
  - {op: add, path: /ResourceFlavor c6i/spec/nodeLabels/karpenter.sh~1capacity-type, value: on-demand}
- says: "list it last"
  given:
  - {op: replace, path: /ResourceFlavor c6i/spec/nodeLabels, value: {}}
  follow:
  - {op: move, from: /ClusterQueue batch/spec/resourceGroups/0/flavors/1, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0}
