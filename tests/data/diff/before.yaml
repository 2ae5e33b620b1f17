apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: m6i}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: m6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: m5a}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: m5a}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: m6i, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: m5a, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: batch, namespace: team}
spec: {clusterQueue: batch}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: render
  namespace: team
  labels: {kueue.x-k8s.io/queue-name: batch}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: render, resources: {requests: {cpu: 2, memory: 2Gi}}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: legacy
  namespace: team
  labels: {kueue.x-k8s.io/queue-name: batch}
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {karpenter.k8s.aws/instance-family: m5a}
      containers: [{name: main, image: legacy, resources: {requests: {cpu: 2, memory: 2Gi}}}]
