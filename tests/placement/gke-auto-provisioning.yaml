# GKE's provisioner lets an affinity override the node selector, and reads several families as none. So each Job gets a
# list of c3 alone, and no finding.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c3}
spec:
  nodeLabels: {cloud.google.com/machine-family: c3}
---
apiVersion: v1
kind: Namespace
metadata:
  name: nap
  annotations: {flavorguard.dev/cpu-baseline: gcp/c3}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: nap}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: c3
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: nap}
spec: {clusterQueue: nap}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: nap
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
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own
  namespace: nap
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
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: cloud.google.com/machine-family
                operator: In
                values: [c3]
