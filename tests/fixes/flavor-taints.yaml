- says: "add {key: dedicated, value: \"analytics\", effect: NoSchedule} to the flavor's nodeTaints"
  follow:
  - {op: add, path: /ResourceFlavor analytics/spec/nodeTaints, value: [{key: dedicated, value: "analytics", effect: NoSchedule}]}
- says: "or add the same to its tolerations"
  follow:
  - {op: add, path: /ResourceFlavor analytics/spec/tolerations, value: [{key: dedicated, value: "analytics", effect: NoSchedule}]}
- says: "add {key: dedicated, value: \"analytics\", effect: NoSchedule} and {key: slow, effect: NoExecute} to the flavor's nodeTaints"
  given:
  - {op: add, path: /Node node-1/spec/taints/-, value: {key: slow, effect: NoExecute}}
  follow:
  - {op: add, path: /ResourceFlavor analytics/spec/nodeTaints, value: [{key: dedicated, value: "analytics", effect: NoSchedule}, {key: slow, effect: NoExecute}]}
- says: "replace dedicated=web:NoSchedule in nodeTaints with {key: dedicated, value: \"analytics\", effect: NoSchedule}"
  given:
  - {op: add, path: /ResourceFlavor analytics/spec/nodeTaints, value: [{key: dedicated, value: web, effect: NoSchedule}]}
  follow:
  - {op: replace, path: /ResourceFlavor analytics/spec/nodeTaints/0, value: {key: dedicated, value: "analytics", effect: NoSchedule}}
- says: "add {key: dedicated, value: \"analytics\", effect: NoSchedule} to the flavor's nodeTaints"
  given:
  - {op: remove, path: /Node node-1}
  - {op: add, path: /NodePool analytics, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: analytics}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: pool, operator: In, values: [analytics]}], taints: [{key: dedicated, value: "analytics", effect: NoSchedule}]}}}}}
  follow:
  - {op: add, path: /ResourceFlavor analytics/spec/nodeTaints, value: [{key: dedicated, value: "analytics", effect: NoSchedule}]}
