# A pod's cpu and memory come from one node, so they cannot try the same flavors in different orders.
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
  name: uncoupled
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: spot
          resources: [{name: cpu, nominalQuota: 64}]
        - name: on-demand
          resources: [{name: cpu, nominalQuota: 64}]
    - coveredResources: [memory]
      flavors:
        - name: on-demand
          resources: [{name: memory, nominalQuota: 128Gi}]
        - name: spot
          resources: [{name: memory, nominalQuota: 128Gi}]
