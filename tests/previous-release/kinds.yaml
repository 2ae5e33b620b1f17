# One workload for each way of keeping pod templates. The flavors name types, which keeps the lists short.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: slow}
spec: {nodeLabels: {node.kubernetes.io/instance-type: m5.4xlarge}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: fast}
spec: {nodeLabels: {node.kubernetes.io/instance-type: c6i.4xlarge}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch, annotations: {flavorguard.dev/cpu-baseline: c6i}}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: slow, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
    - {name: fast, resources: [{name: cpu, nominalQuota: 64}, {name: memory, nominalQuota: 256Gi}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: batch}
spec: {clusterQueue: batch}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: twin}
spec: {clusterQueue: batch}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: torch}
spec:
  template:
    spec:
      replicatedJobs:
      - name: node
        template:
          spec:
            template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: set, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  replicas: 2
  template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: jobs, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  replicatedJobs:
  - name: a
    template:
      spec:
        template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
  - name: b
    template:
      spec:
        template:
          spec:
            containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                  - {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]}
                  - {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [b]}]}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: serve, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  leaderWorkerTemplate:
    size: 2
    leaderTemplate: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
    workerTemplate: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: with-submitter, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
  submitterPodTemplate:
    spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: implicit-submitter, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpi, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: train, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec: {runtimeRef: {name: torch}, runtimePatches: [{manager: example.com/user}]}
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: spark, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec: {driver: {coreRequest: '1', memory: 512m}, executor: {instances: 2, coreRequest: '1', memory: 512m}}
---
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata: {name: wrapper, namespace: default, labels: {kueue.x-k8s.io/queue-name: batch}}
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: wrapped}
      spec:
        template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata: {name: bare, namespace: default}
spec:
  queueName: batch
  podSets:
  - name: main
    count: 1
    template: {spec: {containers: [{name: main, image: work, resources: {requests: {cpu: 4, memory: 1Gi}}}]}}
