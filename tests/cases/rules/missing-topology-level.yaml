# expect: says unadmittable-workload
# expect: without no-acceptable-flavor
# mentions: did you mean example.com/rack?
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: dc}
spec:
  levels: [{nodeLabel: example.com/rack}, {nodeLabel: kubernetes.io/hostname}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: tas}
spec:
  nodeLabels: {pool: tas}
  topologyName: dc
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: main}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: tas, resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 32Gi}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: default}
spec: {clusterQueue: main}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: default
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  template:
    metadata:
      annotations: {kueue.x-k8s.io/podset-required-topology: example.com/rak}
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {limits: {cpu: 1}}}]
