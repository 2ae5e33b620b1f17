# Trainer 2.3 merges resourcesPerNode with the runtime's, so this is a GPU job and gets no affinity. Kueue counts only
# resourcesPerNode, so unqueued-workload warns of the GPU.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c6i}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: g4dn}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: g4dn}
---
apiVersion: v1
kind: Namespace
metadata:
  name: tj
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: tj}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: c6i
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
      - {name: nvidia.com/gpu, nominalQuota: '0'}
    - name: g4dn
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
      - {name: nvidia.com/gpu, nominalQuota: '4'}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: q, namespace: tj}
spec: {clusterQueue: tj}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: rt}
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    spec:
      replicatedJobs:
      - name: node
        template:
          metadata:
            labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
          spec:
            template:
              spec:
                containers:
                - name: node
                  image: x
                  resources:
                    limits: {nvidia.com/gpu: '1'}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: t
  namespace: tj
  labels: {kueue.x-k8s.io/queue-name: q}
spec:
  runtimeRef: {name: rt}
  trainer:
    resourcesPerNode:
      requests: {cpu: '2'}
