apiVersion: v1
kind: Pod
metadata:
  name: pod
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"main\":[[0]]}}"
spec:
  containers:
  - name: main
    image: work
    resources:
      requests:
        cpu: 4
        memory: 1Gi
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: node.kubernetes.io/instance-type
            operator: In
            values:
            - c6i.12xlarge
            - c6i.16xlarge
            - c6i.24xlarge
            - c6i.2xlarge
            - c6i.32xlarge
            - c6i.4xlarge
            - c6i.8xlarge
            - c6i.large
            - c6i.metal
            - c6i.xlarge
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: set
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"main\":[[0]]}}"
spec:
  replicas: 2
  template:
    spec:
      containers:
      - name: main
        image: work
        resources:
          requests:
            cpu: 4
            memory: 1Gi
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node.kubernetes.io/instance-type
                operator: In
                values:
                - c6i.12xlarge
                - c6i.16xlarge
                - c6i.24xlarge
                - c6i.2xlarge
                - c6i.32xlarge
                - c6i.4xlarge
                - c6i.8xlarge
                - c6i.large
                - c6i.metal
                - c6i.xlarge
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: jobs
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"a\":[[0]],\"b\":[[0]]}}"
spec:
  replicatedJobs:
  - name: a
    template:
      spec:
        template:
          spec:
            containers:
            - name: main
              image: work
              resources:
                requests:
                  cpu: 4
                  memory: 1Gi
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                  - matchExpressions:
                    - key: node.kubernetes.io/instance-type
                      operator: In
                      values:
                      - c6i.12xlarge
                      - c6i.16xlarge
                      - c6i.24xlarge
                      - c6i.2xlarge
                      - c6i.32xlarge
                      - c6i.4xlarge
                      - c6i.8xlarge
                      - c6i.large
                      - c6i.metal
                      - c6i.xlarge
  - name: b
    template:
      spec:
        template:
          spec:
            containers:
            - name: main
              image: work
              resources:
                requests:
                  cpu: 4
                  memory: 1Gi
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                  - matchExpressions:
                    - key: topology.kubernetes.io/zone
                      operator: In
                      values:
                      - a
                    - key: node.kubernetes.io/instance-type
                      operator: In
                      values:
                      - c6i.12xlarge
                      - c6i.16xlarge
                      - c6i.24xlarge
                      - c6i.2xlarge
                      - c6i.32xlarge
                      - c6i.4xlarge
                      - c6i.8xlarge
                      - c6i.large
                      - c6i.metal
                      - c6i.xlarge
                  - matchExpressions:
                    - key: topology.kubernetes.io/zone
                      operator: In
                      values:
                      - b
                    - key: node.kubernetes.io/instance-type
                      operator: In
                      values:
                      - c6i.12xlarge
                      - c6i.16xlarge
                      - c6i.24xlarge
                      - c6i.2xlarge
                      - c6i.32xlarge
                      - c6i.4xlarge
                      - c6i.8xlarge
                      - c6i.large
                      - c6i.metal
                      - c6i.xlarge
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"leader\":[[0]],\"worker\":[[0]]}}"
spec:
  leaderWorkerTemplate:
    size: 2
    leaderTemplate:
      spec:
        containers:
        - name: main
          image: work
          resources:
            requests:
              cpu: 4
              memory: 1Gi
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: node.kubernetes.io/instance-type
                  operator: In
                  values:
                  - c6i.12xlarge
                  - c6i.16xlarge
                  - c6i.24xlarge
                  - c6i.2xlarge
                  - c6i.32xlarge
                  - c6i.4xlarge
                  - c6i.8xlarge
                  - c6i.large
                  - c6i.metal
                  - c6i.xlarge
    workerTemplate:
      spec:
        containers:
        - name: main
          image: work
          resources:
            requests:
              cpu: 4
              memory: 1Gi
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: node.kubernetes.io/instance-type
                  operator: In
                  values:
                  - c6i.12xlarge
                  - c6i.16xlarge
                  - c6i.24xlarge
                  - c6i.2xlarge
                  - c6i.32xlarge
                  - c6i.4xlarge
                  - c6i.8xlarge
                  - c6i.large
                  - c6i.metal
                  - c6i.xlarge
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: with-submitter
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"head\":[[0]],\"submitter\":[[0]],\"workers\":[[0]]}}"
spec:
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
          - name: main
            image: work
            resources:
              requests:
                cpu: 4
                memory: 1Gi
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                    - c6i.12xlarge
                    - c6i.16xlarge
                    - c6i.24xlarge
                    - c6i.2xlarge
                    - c6i.32xlarge
                    - c6i.4xlarge
                    - c6i.8xlarge
                    - c6i.large
                    - c6i.metal
                    - c6i.xlarge
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: work
            resources:
              requests:
                cpu: 4
                memory: 1Gi
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                    - c6i.12xlarge
                    - c6i.16xlarge
                    - c6i.24xlarge
                    - c6i.2xlarge
                    - c6i.32xlarge
                    - c6i.4xlarge
                    - c6i.8xlarge
                    - c6i.large
                    - c6i.metal
                    - c6i.xlarge
  submitterPodTemplate:
    spec:
      containers:
      - name: main
        image: work
        resources:
          requests:
            cpu: 4
            memory: 1Gi
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: node.kubernetes.io/instance-type
                operator: In
                values:
                - c6i.12xlarge
                - c6i.16xlarge
                - c6i.24xlarge
                - c6i.2xlarge
                - c6i.32xlarge
                - c6i.4xlarge
                - c6i.8xlarge
                - c6i.large
                - c6i.metal
                - c6i.xlarge
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: implicit-submitter
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"head\":[[0]],\"workers\":[[0]]}}"
spec:
  rayClusterSpec:
    headGroupSpec:
      template:
        spec:
          containers:
          - name: main
            image: work
            resources:
              requests:
                cpu: 4
                memory: 1Gi
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                    - c6i.12xlarge
                    - c6i.16xlarge
                    - c6i.24xlarge
                    - c6i.2xlarge
                    - c6i.32xlarge
                    - c6i.4xlarge
                    - c6i.8xlarge
                    - c6i.large
                    - c6i.metal
                    - c6i.xlarge
    workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: work
            resources:
              requests:
                cpu: 4
                memory: 1Gi
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                    - c6i.12xlarge
                    - c6i.16xlarge
                    - c6i.24xlarge
                    - c6i.2xlarge
                    - c6i.32xlarge
                    - c6i.4xlarge
                    - c6i.8xlarge
                    - c6i.large
                    - c6i.metal
                    - c6i.xlarge
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"Launcher\":[[0]],\"Worker\":[[0]]}}"
spec:
  mpiReplicaSpecs:
    Launcher:
      template:
        spec:
          containers:
          - name: main
            image: work
            resources:
              requests:
                cpu: 4
                memory: 1Gi
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                    - c6i.12xlarge
                    - c6i.16xlarge
                    - c6i.24xlarge
                    - c6i.2xlarge
                    - c6i.32xlarge
                    - c6i.4xlarge
                    - c6i.8xlarge
                    - c6i.large
                    - c6i.metal
                    - c6i.xlarge
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: main
            image: work
            resources:
              requests:
                cpu: 4
                memory: 1Gi
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                - matchExpressions:
                  - key: node.kubernetes.io/instance-type
                    operator: In
                    values:
                    - c6i.12xlarge
                    - c6i.16xlarge
                    - c6i.24xlarge
                    - c6i.2xlarge
                    - c6i.32xlarge
                    - c6i.4xlarge
                    - c6i.8xlarge
                    - c6i.large
                    - c6i.metal
                    - c6i.xlarge
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: train
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"node\":[[0]]}}"
spec:
  runtimeRef:
    name: torch
  runtimePatches:
  - manager: example.com/user
  - manager: flavorguard.dev/affinity
    trainingRuntimeSpec:
      template:
        spec:
          replicatedJobs:
          - name: node
            template:
              spec:
                template:
                  spec:
                    affinity:
                      nodeAffinity:
                        requiredDuringSchedulingIgnoredDuringExecution:
                          nodeSelectorTerms:
                          - matchExpressions:
                            - key: node.kubernetes.io/instance-type
                              operator: In
                              values:
                              - c6i.12xlarge
                              - c6i.16xlarge
                              - c6i.24xlarge
                              - c6i.2xlarge
                              - c6i.32xlarge
                              - c6i.4xlarge
                              - c6i.8xlarge
                              - c6i.large
                              - c6i.metal
                              - c6i.xlarge
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: spark
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"driver\":[[0]],\"executor\":[[0]]}}"
spec:
  driver:
    coreRequest: "1"
    memory: 512m
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: node.kubernetes.io/instance-type
              operator: In
              values:
              - c6i.12xlarge
              - c6i.16xlarge
              - c6i.24xlarge
              - c6i.2xlarge
              - c6i.32xlarge
              - c6i.4xlarge
              - c6i.8xlarge
              - c6i.large
              - c6i.metal
              - c6i.xlarge
  executor:
    instances: 2
    coreRequest: "1"
    memory: 512m
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: node.kubernetes.io/instance-type
              operator: In
              values:
              - c6i.12xlarge
              - c6i.16xlarge
              - c6i.24xlarge
              - c6i.2xlarge
              - c6i.32xlarge
              - c6i.4xlarge
              - c6i.8xlarge
              - c6i.large
              - c6i.metal
              - c6i.xlarge
---
apiVersion: workload.codeflare.dev/v1beta2
kind: AppWrapper
metadata:
  name: wrapper
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"0-0\":[[0]]}}"
spec:
  components:
  - template:
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: wrapped
      spec:
        template:
          spec:
            containers:
            - name: main
              image: work
              resources:
                requests:
                  cpu: 4
                  memory: 1Gi
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                  - matchExpressions:
                    - key: node.kubernetes.io/instance-type
                      operator: In
                      values:
                      - c6i.12xlarge
                      - c6i.16xlarge
                      - c6i.24xlarge
                      - c6i.2xlarge
                      - c6i.32xlarge
                      - c6i.4xlarge
                      - c6i.8xlarge
                      - c6i.large
                      - c6i.metal
                      - c6i.xlarge
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: bare
  namespace: default
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\"],\"pods\":{\"main\":[[0]]}}"
spec:
  queueName: batch
  podSets:
  - name: main
    count: 1
    template:
      spec:
        containers:
        - name: main
          image: work
          resources:
            requests:
              cpu: 4
              memory: 1Gi
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - key: node.kubernetes.io/instance-type
                  operator: In
                  values:
                  - c6i.12xlarge
                  - c6i.16xlarge
                  - c6i.24xlarge
                  - c6i.2xlarge
                  - c6i.32xlarge
                  - c6i.4xlarge
                  - c6i.8xlarge
                  - c6i.large
                  - c6i.metal
                  - c6i.xlarge
