# Jobs that were tuned on c6i would spill onto m5a, which is far slower. ../good/queue.yaml corrects it.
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
  name: m5a
spec:
  nodeLabels:
    karpenter.k8s.aws/instance-family: m5a
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: slow-fallback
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
        - name: m5a
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 128Gi}
