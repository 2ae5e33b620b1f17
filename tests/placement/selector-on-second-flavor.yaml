# No Node of the first flavor has the selected label. This Job is not guarded, so it is only warned. A guarded Job skips
# that flavor.
apiVersion: v1
kind: Node
metadata:
  name: a-rome
  labels: {kubernetes.io/hostname: a-rome, kubernetes.io/os: linux, kubernetes.io/arch: amd64, rack: rome}
spec: {}
status:
  allocatable: {cpu: '64', memory: 256Gi, pods: '110'}
  capacity: {cpu: '64', memory: 256Gi, pods: '110'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Node
metadata:
  name: a-genoa
  labels: {kubernetes.io/hostname: a-genoa, kubernetes.io/os: linux, kubernetes.io/arch: amd64, rack: genoa, feature.node.kubernetes.io/cpu-cpuid.AVX512F: 'true'}
spec: {}
status:
  allocatable: {cpu: '64', memory: 256Gi, pods: '110'}
  capacity: {cpu: '64', memory: 256Gi, pods: '110'}
  conditions:
  - {type: Ready, status: 'True'}
---
apiVersion: v1
kind: Namespace
metadata: {name: avx}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: r-rome}
spec:
  nodeLabels: {rack: rome}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: r-genoa}
spec:
  nodeLabels: {rack: genoa}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: avx}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: r-rome
      resources:
      - {name: cpu, nominalQuota: 64}
      - {name: memory, nominalQuota: 256Gi}
    - name: r-genoa
      resources:
      - {name: cpu, nominalQuota: 64}
      - {name: memory, nominalQuota: 256Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: batch, namespace: avx}
spec: {clusterQueue: avx}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: j
  namespace: avx
  labels: {kueue.x-k8s.io/queue-name: batch}
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: c
        image: example.com/c
        resources:
          requests: {cpu: '4', memory: 8Gi}
      nodeSelector: {feature.node.kubernetes.io/cpu-cpuid.AVX512F: 'true'}
