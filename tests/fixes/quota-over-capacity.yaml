- says: "lower the quota to 32 cpu"
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 32}
- says: "raise spec.limits of NodePool batch to 200 cpu"
  follow:
  - {op: replace, path: /NodePool batch/spec/limits/cpu, value: 200}
- says: "lower the quota to 8 cpu"
  given:
  - {op: remove, path: /NodePool batch}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {pool: lab}}
  - {op: add, path: /Node n1, value: {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {pool: lab}}, status: {allocatable: {cpu: 8, memory: 64Gi}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 16}
  follow:
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 8}
- says: "add Nodes"
  given:
  - {op: remove, path: /NodePool batch}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {pool: lab}}
  - {op: add, path: /Node n1, value: {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {pool: lab}}, status: {allocatable: {cpu: 8, memory: 64Gi}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 16}
  follow:
  - {op: add, path: /Node n2, value: {apiVersion: v1, kind: Node, metadata: {name: n2, labels: {pool: lab}}, status: {allocatable: {cpu: 8, memory: 64Gi}}}}
- says: "put `quota-over-capacity: REASON` in the flavor's flavorguard.dev/ignore"
  given:
  - {op: remove, path: /NodePool batch}
  - {op: replace, path: /ResourceFlavor batch/spec/nodeLabels, value: {pool: lab}}
  - {op: add, path: /Node n1, value: {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {pool: lab}}, status: {allocatable: {cpu: 8, memory: 64Gi}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota, value: 16}
  follow:
  - {op: add, path: /ResourceFlavor batch/metadata/annotations, value: {flavorguard.dev/ignore: "quota-over-capacity: it is autoscaled"}}
