# Turns on the gauges of where pods run, which docs/report.md describes. List this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - rbac.yaml

patches:
  - target:
      kind: Deployment
      name: flavorguard
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --watch-pods}
