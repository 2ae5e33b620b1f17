# Only a pair of labels tells the slow flavor from the others, whose families are declared.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: slow, annotations: {flavorguard.dev/instance-families: m5}}
spec: {nodeLabels: {pool: a, rack: x}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: one, annotations: {flavorguard.dev/instance-families: c6i}}
spec: {nodeLabels: {pool: a, rack: z}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: two, annotations: {flavorguard.dev/instance-families: c6i}}
spec: {nodeLabels: {pool: b, rack: x}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: c6i}}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: slow, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: one, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: two, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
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
