# The installation with a certificate from cert-manager: packaging/install certs/cert-manager
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../../manifests
  - certificates.yaml

patches:
  - target:
      kind: Deployment
      name: flavorguard
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/tls/tls.key}
      - {op: add, path: /spec/template/spec/containers/0/volumeMounts, value: [{name: tls, mountPath: /tls, readOnly: true}]}
      - {op: add, path: /spec/template/spec/volumes, value: [{name: tls, secret: {secretName: flavorguard-serving}}]}
  - target:
      group: admissionregistration.k8s.io
    patch: |
      - {op: add, path: /metadata/annotations/cert-manager.io~1inject-ca-from, value: flavorguard-system/flavorguard-serving}
  # With a supplied pair the server writes neither a Secret nor the registrations.
  - target:
      group: rbac.authorization.k8s.io
      name: flavorguard-certificates
    patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata:
        name: flavorguard-certificates
