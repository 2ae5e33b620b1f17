# Karpenter copies a pod's NotIn on kubernetes.azure.com/agentpool into a NodeClaim, which Azure's CRD refuses. So the
# Job's affinity leaves that key alone, and unskippable-flavor says why Kueue may still pick `general`.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: general
  annotations: {flavorguard.dev/instance-families: Ds_v3}
spec:
  nodeLabels: {kubernetes.azure.com/agentpool: general}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: nap}
spec:
  nodeLabels: {karpenter.sh/capacity-type: on-demand}
---
apiVersion: v1
kind: Namespace
metadata:
  name: aks
  annotations: {flavorguard.dev/cpu-baseline: Ds_v5}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: aks}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: general
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
    - name: nap
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: aks}
spec: {clusterQueue: aks}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: aks
  labels: {kueue.x-k8s.io/queue-name: q}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: c
        image: x
        resources:
          requests: {cpu: '1', memory: 1Gi}
