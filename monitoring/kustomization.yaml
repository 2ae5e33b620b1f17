# For the Prometheus Operator and Grafana's dashboard sidecar: kubectl apply -k monitoring/
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: flavorguard-system

# Add the label that your Prometheus selects by, such as `release: kube-prometheus-stack`.
labels:
  - pairs:
      app.kubernetes.io/name: flavorguard

resources:
  - service-monitor.yaml
  - alerts.yaml

configMapGenerator:
  - name: flavorguard-dashboard
    files: [flavorguard.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
