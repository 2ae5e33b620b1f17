apiVersion: batch/v1
kind: Job
metadata:
  name: plain
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"karpenter.k8s.aws/instance-family In #8c315447\"],\"pods\":{\"main\":[[0]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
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
              - key: karpenter.k8s.aws/instance-family
                operator: In
                values:
                - c5a
                - c5ad
                - c6a
                - c6i
                - c6id
                - c6in
                - c7a
                - c7i
                - c7i-flex
                - c8a
                - c8i
                - c8i-flex
                - c8ib
                - c8id
                - c8in
                - c8ine
                - f2
                - g4ad
                - g5
                - g6
                - g6e
                - g6f
                - g7e
                - gr6
                - gr6f
                - hpc6a
                - hpc6id
                - hpc7a
                - hpc8a
                - i4i
                - i7i
                - i7ie
                - inf2
                - m5zn
                - m6a
                - m6i
                - m6id
                - m6idn
                - m6in
                - m7a
                - m7i
                - m7i-flex
                - m8a
                - m8azn
                - m8i
                - m8i-flex
                - m8ib
                - m8id
                - m8idb
                - m8idn
                - m8in
                - m8ine
                - p5
                - p5e
                - r6a
                - r6i
                - r6id
                - r6idn
                - r6in
                - r7a
                - r7i
                - r7iz
                - r8a
                - r8i
                - r8i-flex
                - r8ib
                - r8id
                - r8idb
                - r8idn
                - r8in
                - trn1
                - trn1n
                - u7i-12tb
                - u7i-6tb
                - u7i-8tb
                - u7in-16tb
                - u7in-24tb
                - u7in-32tb
                - x2idn
                - x2iedn
                - x2iezn
                - x8aedz
                - x8i
                - z1d
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own-terms
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"karpenter.k8s.aws/instance-family In #8c315447\"],\"pods\":{\"main\":[[0]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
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
              - key: karpenter.k8s.aws/instance-family
                operator: In
                values:
                - c5a
                - c5ad
                - c6a
                - c6i
                - c6id
                - c6in
                - c7a
                - c7i
                - c7i-flex
                - c8a
                - c8i
                - c8i-flex
                - c8ib
                - c8id
                - c8in
                - c8ine
                - f2
                - g4ad
                - g5
                - g6
                - g6e
                - g6f
                - g7e
                - gr6
                - gr6f
                - hpc6a
                - hpc6id
                - hpc7a
                - hpc8a
                - i4i
                - i7i
                - i7ie
                - inf2
                - m5zn
                - m6a
                - m6i
                - m6id
                - m6idn
                - m6in
                - m7a
                - m7i
                - m7i-flex
                - m8a
                - m8azn
                - m8i
                - m8i-flex
                - m8ib
                - m8id
                - m8idb
                - m8idn
                - m8in
                - m8ine
                - p5
                - p5e
                - r6a
                - r6i
                - r6id
                - r6idn
                - r6in
                - r7a
                - r7i
                - r7iz
                - r8a
                - r8i
                - r8i-flex
                - r8ib
                - r8id
                - r8idb
                - r8idn
                - r8in
                - trn1
                - trn1n
                - u7i-12tb
                - u7i-6tb
                - u7i-8tb
                - u7in-16tb
                - u7in-24tb
                - u7in-32tb
                - x2idn
                - x2iedn
                - x2iezn
                - x8aedz
                - x8i
                - z1d
            - matchExpressions:
              - key: topology.kubernetes.io/zone
                operator: In
                values:
                - b
              - key: karpenter.k8s.aws/instance-family
                operator: In
                values:
                - c5a
                - c5ad
                - c6a
                - c6i
                - c6id
                - c6in
                - c7a
                - c7i
                - c7i-flex
                - c8a
                - c8i
                - c8i-flex
                - c8ib
                - c8id
                - c8in
                - c8ine
                - f2
                - g4ad
                - g5
                - g6
                - g6e
                - g6f
                - g7e
                - gr6
                - gr6f
                - hpc6a
                - hpc6id
                - hpc7a
                - hpc8a
                - i4i
                - i7i
                - i7ie
                - inf2
                - m5zn
                - m6a
                - m6i
                - m6id
                - m6idn
                - m6in
                - m7a
                - m7i
                - m7i-flex
                - m8a
                - m8azn
                - m8i
                - m8i-flex
                - m8ib
                - m8id
                - m8idb
                - m8idn
                - m8in
                - m8ine
                - p5
                - p5e
                - r6a
                - r6i
                - r6id
                - r6idn
                - r6in
                - r7a
                - r7i
                - r7iz
                - r8a
                - r8i
                - r8i-flex
                - r8ib
                - r8id
                - r8idb
                - r8idn
                - r8in
                - trn1
                - trn1n
                - u7i-12tb
                - u7i-6tb
                - u7i-8tb
                - u7in-16tb
                - u7in-24tb
                - u7in-32tb
                - x2idn
                - x2iedn
                - x2iezn
                - x8aedz
                - x8i
                - z1d
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own-baseline
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/cpu-baseline: c7a
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\",\"c7a from the Job\"],\"added\":[\"karpenter.k8s.aws/instance-family In #721ef317\"],\"pods\":{\"main\":[[0]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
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
              - key: karpenter.k8s.aws/instance-family
                operator: In
                values:
                - c7a
                - c8a
                - hpc6a
                - hpc7a
                - hpc8a
                - m7a
                - m8a
                - m8azn
                - r7a
                - r8a
                - x8aedz
---
apiVersion: batch/v1
kind: Job
metadata:
  name: allowed
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/allowed-flavors: c7a
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\",\"allowed-flavors\"],\"added\":[\"karpenter.k8s.aws/instance-family In #8c315447\",\"karpenter.k8s.aws/instance-family NotIn c6i\"],\"pods\":{\"main\":[[0,1]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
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
              - key: karpenter.k8s.aws/instance-family
                operator: In
                values:
                - c5a
                - c5ad
                - c6a
                - c6i
                - c6id
                - c6in
                - c7a
                - c7i
                - c7i-flex
                - c8a
                - c8i
                - c8i-flex
                - c8ib
                - c8id
                - c8in
                - c8ine
                - f2
                - g4ad
                - g5
                - g6
                - g6e
                - g6f
                - g7e
                - gr6
                - gr6f
                - hpc6a
                - hpc6id
                - hpc7a
                - hpc8a
                - i4i
                - i7i
                - i7ie
                - inf2
                - m5zn
                - m6a
                - m6i
                - m6id
                - m6idn
                - m6in
                - m7a
                - m7i
                - m7i-flex
                - m8a
                - m8azn
                - m8i
                - m8i-flex
                - m8ib
                - m8id
                - m8idb
                - m8idn
                - m8in
                - m8ine
                - p5
                - p5e
                - r6a
                - r6i
                - r6id
                - r6idn
                - r6in
                - r7a
                - r7i
                - r7iz
                - r8a
                - r8i
                - r8i-flex
                - r8ib
                - r8id
                - r8idb
                - r8idn
                - r8in
                - trn1
                - trn1n
                - u7i-12tb
                - u7i-6tb
                - u7i-8tb
                - u7in-16tb
                - u7in-24tb
                - u7in-32tb
                - x2idn
                - x2iedn
                - x2iezn
                - x8aedz
                - x8i
                - z1d
              - key: karpenter.k8s.aws/instance-family
                operator: NotIn
                values:
                - c6i
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
    kueue.x-k8s.io/pod-group-name: group
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "2"
    kueue.x-k8s.io/role-hash: 1f0e3dad
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"karpenter.k8s.aws/instance-family In #8c315447\"],\"pods\":{\"main\":[[0]]}}"
spec:
  restartPolicy: Never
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
          - key: karpenter.k8s.aws/instance-family
            operator: In
            values:
            - c5a
            - c5ad
            - c6a
            - c6i
            - c6id
            - c6in
            - c7a
            - c7i
            - c7i-flex
            - c8a
            - c8i
            - c8i-flex
            - c8ib
            - c8id
            - c8in
            - c8ine
            - f2
            - g4ad
            - g5
            - g6
            - g6e
            - g6f
            - g7e
            - gr6
            - gr6f
            - hpc6a
            - hpc6id
            - hpc7a
            - hpc8a
            - i4i
            - i7i
            - i7ie
            - inf2
            - m5zn
            - m6a
            - m6i
            - m6id
            - m6idn
            - m6in
            - m7a
            - m7i
            - m7i-flex
            - m8a
            - m8azn
            - m8i
            - m8i-flex
            - m8ib
            - m8id
            - m8idb
            - m8idn
            - m8in
            - m8ine
            - p5
            - p5e
            - r6a
            - r6i
            - r6id
            - r6idn
            - r6in
            - r7a
            - r7i
            - r7iz
            - r8a
            - r8i
            - r8i-flex
            - r8ib
            - r8id
            - r8idb
            - r8idn
            - r8in
            - trn1
            - trn1n
            - u7i-12tb
            - u7i-6tb
            - u7i-8tb
            - u7in-16tb
            - u7in-24tb
            - u7in-32tb
            - x2idn
            - x2iedn
            - x2iezn
            - x8aedz
            - x8i
            - z1d
---
apiVersion: v1
kind: Pod
metadata:
  name: worker
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
    kueue.x-k8s.io/pod-group-name: group
  annotations:
    kueue.x-k8s.io/pod-group-total-count: "2"
    kueue.x-k8s.io/role-hash: 1f0e3dad
    flavorguard.dev/cpu-baseline: c7a
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\",\"c7a from the Pod\"],\"added\":[\"karpenter.k8s.aws/instance-family In #721ef317\"],\"pods\":{\"main\":[[0]]}}"
spec:
  restartPolicy: Never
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
          - key: karpenter.k8s.aws/instance-family
            operator: In
            values:
            - c7a
            - c8a
            - hpc6a
            - hpc7a
            - hpc8a
            - m7a
            - m8a
            - m8azn
            - r7a
            - r8a
            - x8aedz
