- says: "use a queue with faster flavors"
  follow:
  - {op: add, path: /ResourceFlavor m6i, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: m6i}, spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m6i}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/0/name, value: m6i}
- says: "a lower baseline"
  follow:
  - {op: replace, path: /Job render/metadata/annotations/flavorguard.dev~1cpu-baseline, value: m5}
