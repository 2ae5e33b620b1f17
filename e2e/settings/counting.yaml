# A cluster in which Kueue counts something other than what jobs write. The first document is Kueue's Configuration.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
manageJobsWithoutQueueName: true
managedJobsNamespaceSelector:
  matchLabels: {managed: "yes"}
integrations:
  frameworks: [batch/job, pod]
resources:
  excludeResourcePrefixes: [vpc.amazonaws.com/]
  transformations:
  - {input: example.com/slice, strategy: Replace, outputs: {example.com/credits: 5}}
  - {input: example.com/slice-memory, strategy: Replace, multiplyBy: example.com/slice, outputs: {example.com/credits: 500m}}
  deviceClassMappings:
  - {name: example.com/cards, deviceClassNames: [card.example.com]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: plain, labels: {managed: "yes"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ranged, labels: {managed: "yes"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: scratch, labels: {managed: "yes"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: outside}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: ranged}
spec:
  limits:
  - {type: Container, defaultRequest: {cpu: 3}, default: {cpu: 4}, max: {cpu: 6}, min: {cpu: 1}}
  - {type: Pod, max: {cpu: 7}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: scratch}
spec:
  limits:
  - {type: Container, max: {ephemeral-storage: 1Gi}}
---
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 30}}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: routine}, value: 10}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: high}, value: 100}
---
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: card.example.com}, spec: {}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one-card, namespace: plain}
spec: {spec: {devices: {requests: [{name: card, exactly: {deviceClassName: card.example.com}}]}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: five-cards, namespace: plain}
spec: {spec: {devices: {requests: [{name: card, exactly: {deviceClassName: card.example.com, count: 5}}]}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: every-card, namespace: plain}
spec: {spec: {devices: {requests: [{name: card, exactly: {deviceClassName: card.example.com, allocationMode: All}}]}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one-nic, namespace: plain}
spec: {spec: {devices: {requests: [{name: nic, exactly: {deviceClassName: nic.example.com}}]}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: devices}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: main}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors:
    - {name: any, resources: [{name: cpu, nominalQuota: 20}, {name: memory, nominalQuota: 80Gi}]}
  - coveredResources: [example.com/credits, example.com/cards]
    flavors:
    - {name: devices, resources: [{name: example.com/credits, nominalQuota: 20}, {name: example.com/cards, nominalQuota: 4}]}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: main, namespace: plain}, spec: {clusterQueue: main}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: main, namespace: ranged}, spec: {clusterQueue: main}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: main, namespace: scratch}, spec: {clusterQueue: main}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: main, namespace: outside}, spec: {clusterQueue: main}}
