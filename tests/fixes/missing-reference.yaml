- says: "did you mean c6i?"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/name, value: c6i}
- says: "create the ResourceFlavor"
  follow:
  - {op: add, path: /ResourceFlavor c6l, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: c6l}, spec: {nodeLabels: {pool: a}}}}
