# Kueue can map the device claim to example.com/gpu. allowed-flavors binds that group, though no container requests it.
apiVersion: v1
kind: Namespace
metadata: {name: dra}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.example.com}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one-gpu, namespace: dra}
spec:
  spec:
    devices:
      requests:
      - name: g
        exactly: {deviceClassName: gpu.example.com}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
spec:
  nodeLabels: {}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: dra-t4}
spec:
  nodeLabels: {gpu: t4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: a100}
spec:
  nodeLabels: {gpu: a100}
---
apiVersion: v1
kind: Namespace
metadata: {name: dra}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: dra}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: any
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
  - coveredResources: [example.com/gpu]
    flavors:
    - name: dra-t4
      resources:
      - {name: example.com/gpu, nominalQuota: '4'}
    - name: a100
      resources:
      - {name: example.com/gpu, nominalQuota: '4'}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: dra}
spec: {clusterQueue: dra}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: dra
  labels: {kueue.x-k8s.io/queue-name: q}
  annotations: {flavorguard.dev/allowed-flavors: a100}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: c
        image: x
        resources:
          requests: {cpu: '1', memory: 1Gi}
          claims:
          - {name: g}
      resourceClaims:
      - {name: g, resourceClaimTemplateName: one-gpu}
