image:
  # No image is published: build one with `make image`, push it, and name it here.
  repository: flavorguard
  # Empty: the chart's appVersion. May end in @sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Objects in these namespaces never reach flavorguard. The release's own namespace is always added.
exemptNamespaces: [kube-system, kueue-system, openshift-kueue-operator]

# The flags of `flavorguard serve`. Null leaves a flag at its default.
server:
  # auto, karpenter-aws, eks-auto, gke, karpenter-azure or generic
  platform: null
  # More resources that make a workload an accelerator workload, such as example.com/fpga
  acceleratorResources: []
  # On a MultiKueue worker, the users that the manager acts as
  multikueueUsers: []
  # The ConfigMap with Kueue's Configuration, as NAMESPACE/NAME; by default kueue-system/kueue-manager-config
  kueueConfig: null
  # Catalog overlays by name, applied in the order of their names: --set-file server.catalogs.NAME=FILE
  catalogs: {}
  # Export where pods run as gauges. This lets the server list and watch every Pod and workload.
  watchPods: false
  # error, warn, info or debug
  logLevel: null
  # Such as 16Mi
  maxReviewSize: null
  shutdownDelaySeconds: null
  httpsPort: 8443
  opsPort: 8080

certificates:
  # managed: flavorguard issues and renews its own. certManager: cert-manager does. supplied: you do.
  mode: managed
  # managed only: more DNS names or IP addresses for the certificate
  extraNames: []
  # supplied only: a kubernetes.io/tls Secret for flavorguard.NAMESPACE.svc, and the PEM of the CA that signed it
  secretName: ""
  caBundle: ""
  # The PEM of a CA. If set, callers must present a certificate that it signed.
  clientCA: ""

crds:
  # FlavorPolicy and MachineFamily. They are upgraded with the release, and kept when it is uninstalled.
  install: true

monitoring:
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar
  dashboard: false
  # Added to all three, such as the label that your Prometheus selects by
  labels: {}

replicas: 2
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 256Mi
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Laid over the default, which prefers different nodes and zones.
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# Without runAsUser the pods run as the image's user, 65532, or as the user that OpenShift assigns.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
