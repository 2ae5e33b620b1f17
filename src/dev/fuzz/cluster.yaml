# The cluster that fuzzed reviews are checked against. Its default LocalQueue offers a flavor of each sort.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: slow}
spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m5}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: pool, annotations: {flavorguard.dev/instance-families: "c6i,c7i"}}
spec: {nodeLabels: {pool: fast}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch}
spec:
  cohortName: all
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - {name: slow, resources: &quota [{name: cpu, nominalQuota: 8}, {name: memory, nominalQuota: 16Gi}]}
        - {name: pool, resources: *quota}
        - {name: any, resources: *quota}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: default, annotations: {flavorguard.dev/cpu-baseline: c6i}}
spec: {clusterQueue: batch}
