# The launcher is one of the four nodes, so the job needs 8 cpu and fits its quota.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c6i}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: c6i}
---
apiVersion: v1
kind: Namespace
metadata: {name: tj}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: tj}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: c6i
      resources:
      - {name: cpu, nominalQuota: '8'}
      - {name: memory, nominalQuota: 32Gi}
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
    mpi: {runLauncherAsNode: true}
  template:
    spec:
      replicatedJobs:
      - name: launcher
        template:
          metadata:
            labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
          spec:
            template:
              spec:
                containers:
                - name: node
                  image: x
                  resources: {}
      - name: node
        template:
          spec:
            template:
              spec:
                containers:
                - name: node
                  image: x
                  resources: {}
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
    numNodes: 4
    resourcesPerNode:
      requests: {cpu: '2'}
