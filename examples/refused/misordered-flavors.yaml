# The queue asks for spot capacity first, but Kueue tries flavors in the order that they are listed.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: spot
spec:
  nodeLabels:
    karpenter.sh/capacity-type: spot
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: on-demand
spec:
  nodeLabels:
    karpenter.sh/capacity-type: on-demand
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: dear-first
  annotations:
    flavorguard.dev/flavor-order: SpotFirst
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: on-demand
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 128Gi}
        - name: spot
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 128Gi}
