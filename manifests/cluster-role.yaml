# Generated from src/registration by `make generate`. docs/registration.md explains it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flavorguard
rules:
  # What verdicts rest on. These are watched, and read live when the cache may be behind.
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get, list, watch]
  - apiGroups: ["flavorguard.dev"]
    resources: [flavorpolicies, machinefamilies]
    verbs: [get, list, watch]
  - apiGroups: ["karpenter.sh"]
    resources: [nodepools]
    verbs: [get, list, watch]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [admissionchecks, clusterqueues, cohorts, localqueues, resourceflavors]
    verbs: [get, list, watch]
  # A workload's owner, which may be guarded already, and the runtime that holds a TrainJob's pod templates.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: [jobsets]
    verbs: [get]
  - apiGroups: ["kubeflow.org"]
    resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
    verbs: [get]
  - apiGroups: ["kueue.x-k8s.io"]
    resources: [workloads]
    verbs: [get]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: [leaderworkersets]
    verbs: [get]
  - apiGroups: ["ray.io"]
    resources: [rayclusters, rayjobs, rayservices]
    verbs: [get]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: [sparkapplications]
    verbs: [get]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: [clustertrainingruntimes, trainingruntimes, trainjobs]
    verbs: [get]
  - apiGroups: ["workload.codeflare.dev"]
    resources: [appwrappers]
    verbs: [get]
  # The version in which each watched kind is stored. It can be read while a conversion webhook is down.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
    resourceNames:
      - clusterqueues.kueue.x-k8s.io
      - resourceflavors.kueue.x-k8s.io
      - cohorts.kueue.x-k8s.io
      - localqueues.kueue.x-k8s.io
      - flavorpolicies.flavorguard.dev
      - machinefamilies.flavorguard.dev
      - admissionchecks.kueue.x-k8s.io
      - nodepools.karpenter.sh
  # Each policy's queues and their findings.
  - apiGroups: ["flavorguard.dev"]
    resources: [flavorpolicies/status]
    verbs: [patch]
