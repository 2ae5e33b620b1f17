- says: "write `namespaceSelector: {}` for every namespace"
  follow:
  - {op: add, path: /ClusterQueue batch/spec/namespaceSelector, value: {}}
- says: "select some by their labels"
  follow:
  - {op: add, path: /ClusterQueue batch/spec/namespaceSelector, value: {matchLabels: {team: vision}}}
