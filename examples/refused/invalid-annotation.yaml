# A misspelled baseline would guard nothing.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: m6i
spec:
  nodeLabels:
    karpenter.k8s.aws/instance-family: m6i
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: misspelled
  annotations:
    flavorguard.dev/cpu-baseline: c6j
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: m6i
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 128Gi}
