# Jobs fill m6i and then spill onto c5a. Both are within 15% of c6i, so the queue is accepted.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: m6i
spec:
  nodeLabels:
    karpenter.k8s.aws/instance-family: m6i
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: c5a
spec:
  nodeLabels:
    karpenter.k8s.aws/instance-family: c5a
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: batch
  annotations:
    flavorguard.dev/cpu-baseline: c6i
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: m6i
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 128Gi}
        - name: c5a
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 128Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: batch
  namespace: default
spec:
  clusterQueue: batch
