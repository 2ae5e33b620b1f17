- says: "replace m5a with a flavor on m6a, m7a or m8a"
  follow:
  - {op: add, path: /ResourceFlavor m6a, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: m6a}, spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m6a}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1/name, value: m6a}
- says: "replace m5a with a flavor on m6a, m7a or m8a"
  follow:
  - {op: add, path: /ResourceFlavor m7a, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: m7a}, spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m7a}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1/name, value: m7a}
- says: "replace m5a with a flavor on m6a, m7a or m8a"
  follow:
  - {op: add, path: /ResourceFlavor m8a, value: {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: m8a}, spec: {nodeLabels: {karpenter.k8s.aws/instance-family: m8a}}}}
  - {op: replace, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1/name, value: m8a}
- says: "remove it from this queue"
  follow:
  - {op: remove, path: /ClusterQueue batch/spec/resourceGroups/0/flavors/1}
- says: "lower the baseline"
  follow:
  - {op: add, path: /ClusterQueue batch/metadata/annotations, value: {flavorguard.dev/cpu-baseline: "m5a"}}
