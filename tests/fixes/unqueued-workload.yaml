- says: "move kueue.x-k8s.io/queue-name to metadata.labels"
  follow:
  - {op: move, from: /Job render/metadata/annotations, path: /Job render/metadata/labels}
