- says: "list c6i before c6a"
  follow:
  - {op: move, from: /ClusterQueue vision/spec/resourceGroups/0/flavors/1, path: /ClusterQueue vision/spec/resourceGroups/0/flavors/0}
- says: "set flavorFungibility.whenCanBorrow to TryNextFlavor"
  follow:
  - {op: add, path: /ClusterQueue vision/spec/flavorFungibility, value: {whenCanBorrow: TryNextFlavor}}
