# A plain Job skips the topology flavor and the other is below the baseline, so the Job is told that it would wait.
apiVersion: v1
kind: Node
metadata:
  name: m5a
  labels: {kubernetes.io/hostname: m5a, karpenter.k8s.aws/instance-family: m5a, node.kubernetes.io/instance-type: m5a.4xlarge}
status:
  allocatable: {cpu: '16', memory: 64Gi, pods: '110'}
  capacity: {cpu: '16', memory: 64Gi, pods: '110'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Node
metadata:
  name: c6i
  labels: {kubernetes.io/hostname: c6i, karpenter.k8s.aws/instance-family: c6i, node.kubernetes.io/instance-type: c6i.4xlarge}
status:
  allocatable: {cpu: '16', memory: 64Gi, pods: '110'}
  capacity: {cpu: '16', memory: 64Gi, pods: '110'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Node
metadata:
  name: g4dn
  labels: {kubernetes.io/hostname: g4dn, karpenter.k8s.aws/instance-family: g4dn, node.kubernetes.io/instance-type: g4dn.4xlarge, pool: t4}
status:
  allocatable: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}
  capacity: {cpu: '16', memory: 64Gi, pods: '110', nvidia.com/gpu: '1'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: t}
spec:
  levels:
  - {nodeLabel: kubernetes.io/hostname}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: m5a}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: m5a}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c6i-tas}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: c6i}
  topologyName: t
---
apiVersion: v1
kind: Namespace
metadata:
  name: tas
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: tas}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: m5a
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
    - name: c6i-tas
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: tas}
spec: {clusterQueue: tas}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: tas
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
