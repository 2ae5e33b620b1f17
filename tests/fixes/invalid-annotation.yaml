- says: "did you mean `c6i`?"
  follow:
  - {op: add, path: /ClusterQueue batch/metadata/annotations, value: {flavorguard.dev/cpu-baseline: "c6i"}}
- says: "declare it with a MachineFamily"
  follow:
  - {op: add, path: /MachineFamily c6l, value: {apiVersion: flavorguard.dev/v1alpha1, kind: MachineFamily, metadata: {name: c6l}, spec: {like: c6i}}}
- says: "replace it with the requirement {key: karpenter.k8s.aws/baseline-instance-family-performance, operator: In, values: [m6i]}"
  given:
  - {op: remove, path: /ResourceFlavor c6i}
  - {op: add, path: /NodePool batch, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: batch}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [m]}]}}}}}
  - {op: remove, path: /ClusterQueue batch}
  - {op: add, path: /NodePool batch/metadata/annotations, value: {flavorguard.dev/cpu-baseline: m6i}}
  follow:
  - {op: remove, path: /NodePool batch/metadata/annotations}
  - {op: add, path: /NodePool batch/spec/template/spec/requirements/-, value: {key: karpenter.k8s.aws/baseline-instance-family-performance, operator: In, values: [m6i]}}
- says: "write `operator: In` and `values: [m6i]`, once"
  given:
  - {op: remove, path: /ResourceFlavor c6i}
  - {op: add, path: /NodePool batch, value: {apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: batch}, spec: {template: {spec: {nodeClassRef: {group: karpenter.k8s.aws}, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [m]}]}}}}}
  - {op: remove, path: /ClusterQueue batch}
  - {op: add, path: /NodePool batch/spec/template/spec/requirements/-, value: {key: karpenter.k8s.aws/baseline-instance-family-performance, operator: NotIn, values: [m6i]}}
  follow:
  - {op: replace, path: /NodePool batch/spec/template/spec/requirements/1/operator, value: In}
