- says: "add kubernetes.io/arch to the nodeLabels of every flavor of this group"
  follow:
  - {op: add, path: /ResourceFlavor c6i/spec/nodeLabels/kubernetes.io~1arch, value: amd64}
  - {op: add, path: /ResourceFlavor c7g/spec/nodeLabels/kubernetes.io~1arch, value: arm64}
- says: "give each architecture its own queue"
  follow:
  - {op: copy, from: /ClusterQueue batch, path: /ClusterQueue arm}
  - {op: replace, path: /ClusterQueue arm/metadata/name, value: arm}
  - {op: remove, path: /ClusterQueue arm/spec/resourceGroups/0/flavors/0}
  - {op: remove, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1}
