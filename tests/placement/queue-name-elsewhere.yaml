# Kueue ignores the annotation, so `annotated` gets an unqueued-workload warning. The API server copies a template's
# labels to a Job that has none, so `on-template` is queued and guarded.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: c6i}
spec:
  nodeLabels: {karpenter.k8s.aws/instance-family: c6i}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: main
  annotations: {flavorguard.dev/cpu-baseline: c6i}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - name: c6i
      resources:
      - {name: cpu, nominalQuota: 8}
      - {name: memory, nominalQuota: 32Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: default}
spec: {clusterQueue: main}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: annotated
  namespace: default
  annotations: {kueue.x-k8s.io/queue-name: main}
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.invalid/work:1
        resources:
          requests: {cpu: 1, memory: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: on-template, namespace: default}
spec:
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {kueue.x-k8s.io/queue-name: main}
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: example.invalid/work:1
        resources:
          requests: {cpu: 1, memory: 1Gi}
