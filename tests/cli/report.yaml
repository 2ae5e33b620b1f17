# What `kubectl get` shows of a small cluster, cut down. Two Jobs run in the queue batch, and one Pod in the queue ml.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: old, labels: {node.kubernetes.io/instance-type: m5.4xlarge}}}
  - {apiVersion: v1, kind: Node, metadata: {name: new, labels: {node.kubernetes.io/instance-type: c7i.4xlarge}}}
  - {apiVersion: v1, kind: Node, metadata: {name: rack}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu, labels: {node.kubernetes.io/instance-type: g4dn.xlarge}}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: film
  annotations: {flavorguard.dev/cpu-baseline: c6i}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: solver
  namespace: maths
  labels: {kueue.x-k8s.io/queue-name: main}
  annotations: {flavorguard.dev/cpu-features: avx512f}
spec:
  template: {spec: {containers: [{name: main}]}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-solver-1c2d3
  namespace: maths
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: solver, uid: solver, controller: true}]
spec:
  queueName: main
  podSets: [{name: main, count: 1, template: {spec: {containers: [{name: main}]}}}]
status:
  admission: {clusterQueue: batch, podSetAssignments: [{name: main, flavors: {cpu: on-demand}}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: job-render-5f3c1
  namespace: film
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: render, uid: render, controller: true}]
spec:
  queueName: main
  podSets: [{name: main, count: 4, template: {spec: {containers: [{name: main}]}}}]
status:
  admission: {clusterQueue: batch, podSetAssignments: [{name: main, flavors: {cpu: spot}}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Workload
metadata:
  name: pod-train-9a8b7
  namespace: vision
  ownerReferences: [{apiVersion: v1, kind: Pod, name: train, uid: train, controller: true}]
spec:
  queueName: main
  podSets: [{name: main, count: 1, template: {spec: {containers: [{name: main}]}}}]
status:
  admission: {clusterQueue: ml, podSetAssignments: [{name: main, flavors: {cpu: t4, nvidia.com/gpu: t4}}]}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: render-a, namespace: film, annotations: &render {kueue.x-k8s.io/workload: job-render-5f3c1}}
    spec: {nodeName: old, containers: &containers [{name: main, resources: {requests: {cpu: 1250m}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: render-b, namespace: film, annotations: *render}
    spec: {nodeName: old, containers: *containers}
  - apiVersion: v1
    kind: Pod
    metadata: {name: render-c, namespace: film, annotations: *render}
    spec: {nodeName: new, containers: *containers}
  - apiVersion: v1
    kind: Pod
    metadata: {name: render-d, namespace: film, annotations: *render}
    spec: {nodeName: rack, containers: *containers}
  - apiVersion: v1
    kind: Pod
    metadata: {name: render-done, namespace: film, annotations: *render}
    spec: {nodeName: old, containers: *containers}
    status: {phase: Succeeded}
  - apiVersion: v1
    kind: Pod
    metadata: {name: solver-a, namespace: maths, annotations: {kueue.x-k8s.io/workload: job-solver-1c2d3}}
    spec: {nodeName: new, containers: [{name: main, resources: {requests: {cpu: "8"}}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {name: train, namespace: vision, uid: train, labels: {kueue.x-k8s.io/queue-name: main}}
    spec: {nodeName: gpu, containers: [{name: main, resources: {limits: {cpu: "3", nvidia.com/gpu: "1"}}}]}
