# Kueue can transform the MIG request into example.com/gpu-memory, so allowed-flavors binds that group.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
spec:
  nodeLabels: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: t4m}
spec:
  nodeLabels: {gpu: t4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100m}
spec:
  nodeLabels: {gpu: a100}
---
apiVersion: v1
kind: Namespace
metadata: {name: tr}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: tr}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: any
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
  - coveredResources: [example.com/gpu-memory]
    flavors:
    - name: t4m
      resources:
      - {name: example.com/gpu-memory, nominalQuota: 80Gi}
    - name: a100m
      resources:
      - {name: example.com/gpu-memory, nominalQuota: 80Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: tr}
spec: {clusterQueue: tr}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: tr
  labels: {kueue.x-k8s.io/queue-name: q}
  annotations: {flavorguard.dev/allowed-flavors: a100m}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: c
        image: x
        resources:
          requests: {cpu: '1', memory: 1Gi, nvidia.com/mig-1g.5gb: '1'}
          limits: {nvidia.com/mig-1g.5gb: '1'}
