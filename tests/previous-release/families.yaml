# Flavors by family. The members of the pod group differ only in their baseline, and share a role hash.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: m5}
spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m5}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c6i}
spec: {nodeLabels: {karpenter.k8s.aws/instance-family: c6i}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c7a}
spec: {nodeLabels: {karpenter.k8s.aws/instance-family: c7a}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: c6i}}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: m5, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: c6i, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: c7a, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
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
metadata: {name: own-terms, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}
            - {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own-baseline
  namespace: default
  labels: {kueue.x-k8s.io/queue-name: batch}
  annotations: {flavorguard.dev/cpu-baseline: c7a}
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
  annotations: {flavorguard.dev/allowed-flavors: c7a}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
  namespace: default
  labels: {kueue.x-k8s.io/queue-name: batch, kueue.x-k8s.io/pod-group-name: group}
  annotations: {kueue.x-k8s.io/pod-group-total-count: '2', kueue.x-k8s.io/role-hash: 1f0e3dad}
spec: {restartPolicy: Never, containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
  namespace: default
  labels: {kueue.x-k8s.io/queue-name: batch, kueue.x-k8s.io/pod-group-name: group}
  annotations:
    kueue.x-k8s.io/pod-group-total-count: '2'
    kueue.x-k8s.io/role-hash: 1f0e3dad
    flavorguard.dev/cpu-baseline: c7a
spec: {restartPolicy: Never, containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}
