- says: "put the value in quotes"
  follow:
  - {op: replace, path: /ResourceFlavor spot/spec/nodeLabels/cloud.google.com~1gke-spot, value: "true"}
