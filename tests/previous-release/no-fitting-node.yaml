# Two flavors that are fast enough have no node for these Jobs: one is too small, and one is tainted.
apiVersion: v1
kind: Node
metadata:
  name: small
  labels: {pool: small, karpenter.k8s.aws/instance-family: c6i, node.kubernetes.io/instance-type: c6i.large}
status: {capacity: {cpu: '2', memory: 4Gi, pods: '110'}, allocatable: {cpu: '2', memory: 4Gi, pods: '110'}}
---
apiVersion: v1
kind: Node
metadata:
  name: tainted
  labels: {pool: tainted, karpenter.k8s.aws/instance-family: c6i, node.kubernetes.io/instance-type: c6i.4xlarge}
spec: {taints: [{key: reserved, effect: NoSchedule}]}
status: {capacity: {cpu: '16', memory: 32Gi, pods: '110'}, allocatable: {cpu: '16', memory: 32Gi, pods: '110'}}
---
apiVersion: v1
kind: Node
metadata:
  name: large
  labels: {pool: large, karpenter.k8s.aws/instance-family: c6i, node.kubernetes.io/instance-type: c6i.4xlarge}
status: {capacity: {cpu: '16', memory: 32Gi, pods: '110'}, allocatable: {cpu: '16', memory: 32Gi, pods: '110'}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: small}
spec: {nodeLabels: {pool: small}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: tainted}
spec: {nodeLabels: {pool: tainted}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: large}
spec: {nodeLabels: {pool: large}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: c6i}}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: small, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: tainted, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: large, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: batch}
spec: {clusterQueue: batch}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: twin}
spec: {clusterQueue: batch}
---
apiVersion: batch/v1
kind: Job
metadata: {name: plain, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: allowed
  namespace: default
  labels: {kueue.x-k8s.io/queue-name: batch}
  annotations: {flavorguard.dev/allowed-flavors: 'small,large'}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]
