# expect: says missing-reference
# No queue lists the flavor yet, so the finding is its own.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: tas}
spec:
  nodeLabels: {pool: tas}
  topologyName: dc
