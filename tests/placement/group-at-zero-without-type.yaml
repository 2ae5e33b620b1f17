# Cluster API's template for a group at zero has no instance type, so the Job's list does not let it scale up. With
# instance-families on the flavor, the Job gets a second term that the template passes.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: w}
spec:
  nodeLabels: {pool: w}
---
apiVersion: v1
kind: Namespace
metadata:
  name: capi
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: capi}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: w
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: capi}
spec: {clusterQueue: capi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: capi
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
