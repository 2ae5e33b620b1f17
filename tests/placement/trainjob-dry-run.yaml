# Kueue creates an ownerless Workload as a dry run each time it reconciles these TrainJobs. That request is neither changed
# nor refused, even after the baseline has risen, so a finished TrainJob gives up its quota.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c6i}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: c6i}
---
apiVersion: v1
kind: Namespace
metadata:
  name: train
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: train}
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
metadata: {name: q, namespace: train}
spec: {clusterQueue: train}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: rt}
spec:
  mlPolicy: {numNodes: 1}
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
                    requests: {cpu: '1'}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: control
  namespace: train
  labels: {kueue.x-k8s.io/queue-name: q}
spec:
  runtimeRef: {name: rt}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: raised
  namespace: train
  labels: {kueue.x-k8s.io/queue-name: q}
spec:
  runtimeRef: {name: rt}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: outage
  namespace: train
  labels: {kueue.x-k8s.io/queue-name: q}
spec:
  runtimeRef: {name: rt}
