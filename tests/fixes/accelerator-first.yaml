- says: "list the flavors without accelerators first"
  follow:
  - {op: move, from: /ClusterQueue batch/spec/resourceGroups/0/flavors/1, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0}
- says: "give g5 a nodeTaints entry that only accelerator jobs tolerate"
  follow:
  - {op: add, path: /ResourceFlavor g5/spec/nodeTaints, value: [{key: nvidia.com/gpu, effect: NoSchedule}]}
