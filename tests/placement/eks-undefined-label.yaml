# Karpenter gives its node a made-up value for a key that a pod names only in NotIn. The node still comes up, so the Job
# excludes `general` by its node group, and the made-up label changes nothing that is known of either flavor.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: general
  annotations: {flavorguard.dev/instance-families: m5a}
spec:
  nodeLabels: {eks.amazonaws.com/nodegroup: general}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: karp}
spec:
  nodeLabels: {karpenter.sh/capacity-type: on-demand}
---
apiVersion: v1
kind: Namespace
metadata:
  name: eks
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: eks}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: general
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
    - name: karp
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: eks}
spec: {clusterQueue: eks}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: eks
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
