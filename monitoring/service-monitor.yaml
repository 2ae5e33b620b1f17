apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: flavorguard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: flavorguard
  endpoints:
    - port: ops
      interval: 30s
