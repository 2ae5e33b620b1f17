# The whole installation. packaging/install applies it in an order that is safe to interrupt.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs:
      app.kubernetes.io/name: flavorguard

resources:
  - ../crds
  - namespace.yaml
  - cluster-role.yaml
  - rbac.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - validating-webhooks.yaml
  - mutating-webhooks.yaml

# For the gauges of where pods run, which need the right to watch every Pod:
# components: [watch-pods]

# `make image` builds this name. Push it to a registry that your nodes can reach, and set newName.
images:
  - name: flavorguard
    newTag: 0.2.0
