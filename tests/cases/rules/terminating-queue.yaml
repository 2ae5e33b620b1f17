# expect: says inactive-queue
# mentions: clusterQueue is terminating
# Only the queue's own status tells.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: main}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: any, resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 32Gi}]}
status:
  conditions:
  - type: Active
    status: "False"
    reason: Terminating
    message: "Can't admit new workloads; clusterQueue is terminating"
    lastTransitionTime: "2026-01-01T00:00:00Z"
