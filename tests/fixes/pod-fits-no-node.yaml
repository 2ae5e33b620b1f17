- says: "has at most 3920m for pods"
  follow:
  - {op: replace, path: /Job render/spec/template/spec/containers/0/resources/requests/cpu, value: 3920m}
- says: "use a queue whose nodes fit the pods"
  follow:
  - {op: replace, path: /ResourceFlavor small/spec/nodeLabels, value: {node.kubernetes.io/instance-type: c6i.2xlarge}}
- says: "tolerate the taint db"
  given:
  - {op: replace, path: /ResourceFlavor small/spec/nodeLabels, value: {pool: a}}
  - {op: add, path: /Node n1, value: {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {pool: a, node.kubernetes.io/instance-type: c6i.4xlarge}}, spec: {taints: [{key: db, effect: NoSchedule}]}}}
  follow:
  - {op: add, path: /Job render/spec/template/spec/tolerations, value: [{key: db, operator: Exists}]}
