# The top-level nodeSelector binds the driver and the executors to m5a, so no-acceptable-flavor refuses both.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
spec:
  nodeLabels: {}
---
apiVersion: v1
kind: Namespace
metadata:
  name: sp
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: sp}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: any
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: sp}
spec: {clusterQueue: sp}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: s
  namespace: sp
  labels: {kueue.x-k8s.io/queue-name: q}
spec:
  type: Scala
  mode: cluster
  sparkVersion: 4.0.0
  mainApplicationFile: x
  nodeSelector: {karpenter.k8s.aws/instance-family: m5a}
  driver: {coreRequest: '1', memory: 1g}
  executor: {instances: 2, coreRequest: '1', memory: 1g}
