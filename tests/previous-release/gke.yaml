# GKE with a node that auto-provisioning made.
apiVersion: v1
kind: Node
metadata:
  name: gke-nap
  labels:
    cloud.google.com/gke-nodepool: nap-c3-standard-8-1a2b3c4d
    cloud.google.com/machine-family: c3
    node.kubernetes.io/instance-type: c3-standard-8
status: {capacity: {cpu: '8', memory: 16Gi, pods: '110'}, allocatable: {cpu: '8', memory: 16Gi, pods: '110'}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: e2}
spec: {nodeLabels: {cloud.google.com/machine-family: e2}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c3}
spec: {nodeLabels: {cloud.google.com/machine-family: c3}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: gcp/c3}}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: e2, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: c3, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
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
---
apiVersion: batch/v1
kind: Job
metadata: {name: own-terms, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - {matchExpressions: [{key: cloud.google.com/machine-family, operator: In, values: [c3]}]}
