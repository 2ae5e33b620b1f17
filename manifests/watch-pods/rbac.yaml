# Generated from src/dev/registration by `make generate`. docs/registration.md explains it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flavorguard-watch-pods
  labels:
    app.kubernetes.io/name: flavorguard
rules:
  # The Pods for their Nodes, Kueue's Workloads for the queue and flavor, and the jobs for their own baselines.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads]
    verbs: [list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [list, watch]
  - apiGroups: ["ray.io"]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [trainjobs]
    verbs: [list, watch]
  - apiGroups: ["workload.codeflare.dev"]
    resources: [appwrappers]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flavorguard-watch-pods
  labels:
    app.kubernetes.io/name: flavorguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flavorguard-watch-pods
subjects:
  - kind: ServiceAccount
    name: flavorguard
    namespace: flavorguard-system
