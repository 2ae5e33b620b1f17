# One flavor for each fate, in a queue whose LocalQueue sets the baseline.
apiVersion: v1
kind: List
items:
  - &flavor
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: ResourceFlavor
    metadata: {name: slow}
    spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m5}}
  - <<: *flavor
    metadata: {name: fast}
    spec: {nodeLabels: {karpenter.k8s.aws/instance-family: c7i}}
  - <<: *flavor
    metadata: {name: mixed, annotations: {flavorguard.dev/instance-families: "m5,c6i"}}
    spec: {nodeLabels: {pool: mixed}}
  - <<: *flavor
    metadata: {name: spot}
    spec: {nodeLabels: {karpenter.sh/capacity-type: spot}}
  - <<: *flavor
    metadata: {name: reserved}
    spec:
      nodeLabels: {karpenter.k8s.aws/instance-family: c7a}
      nodeTaints: [{key: reserved, effect: NoSchedule}]
  - <<: *flavor
    metadata: {name: gpu}
    spec: {nodeLabels: {accelerator: t4}}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata: {name: batch}
    spec:
      namespaceSelector: {}
      cohortName: research
      flavorFungibility: {whenCanBorrow: TryNextFlavor}
      resourceGroups:
        - coveredResources: [cpu, memory]
          flavors:
            - {name: slow, resources: &quota [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 128Gi}]}
            - {name: fast, resources: *quota}
            - {name: mixed, resources: *quota}
            - {name: spot, resources: *quota}
            - {name: reserved, resources: *quota}
        - coveredResources: [nvidia.com/gpu]
          flavors:
            - {name: gpu, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
  - apiVersion: kueue.x-k8s.io/v1beta2
    kind: LocalQueue
    metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: c6i}}
    spec: {clusterQueue: batch}
