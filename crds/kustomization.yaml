# flavorguard's own resources. Both are optional.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - flavorpolicies.yaml
  - machinefamilies.yaml
