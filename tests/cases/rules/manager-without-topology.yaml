# expect: clean
# A MultiKueue manager leaves topology to its workers, and the file says nothing of MultiKueueConfigs.
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: spread}
spec:
  controllerName: kueue.x-k8s.io/multikueue
  parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: workers}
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
  admissionChecksStrategy:
    admissionChecks: [{name: spread}]
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: tas, resources: [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 32Gi}]}
