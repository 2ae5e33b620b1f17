apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 12
  template:
    spec:
      topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone}]
      containers:
        - resources: {requests: {cpu: 1500m, memory: 2Gi}, limits: {memory: 6Gi}}
---
# One of the Deployment's own Pods, as a dump of the namespace has it.
apiVersion: v1
kind: Pod
metadata:
  name: web-5d9f-abcde
  labels: {pod-template-hash: 5d9f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9f, controller: true}]
spec:
  containers:
    - resources: {requests: {cpu: 1500m, memory: 2Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: finished}
spec:
  containers:
    - resources: {requests: {cpu: 64}}
status: {phase: Succeeded}
---
apiVersion: batch/v1
kind: Job
metadata: {name: index}
spec:
  parallelism: 3
  template:
    spec:
      nodeSelector: {karpenter.k8s.aws/instance-family: r6i, team: search}
      containers:
        - resources: {requests: {cpu: 2, memory: 20Gi}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  template:
    spec:
      containers:
        - resources: {limits: {cpu: 3, memory: 10Gi, nvidia.com/gpu: 1}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  template:
    spec:
      containers:
        - resources: {requests: {cpu: 200m, memory: 300Mi}}
