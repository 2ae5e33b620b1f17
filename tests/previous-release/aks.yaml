# AKS with Karpenter, where the slow flavor has only one of Azure's restricted labels.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: general, annotations: {flavorguard.dev/instance-families: Ds_v3}}
spec: {nodeLabels: {kubernetes.azure.com/agentpool: general}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: launched}
spec: {nodeLabels: {karpenter.sh/capacity-type: on-demand, karpenter.azure.com/sku-series: Ds_v5}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: Ds_v5}}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: general, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: launched, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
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
