- says: "create LocalQueue `batch` first"
  follow:
  - {op: add, path: /LocalQueue batch, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: batch}, spec: {clusterQueue: batch}}}
