apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flavorguard
  namespace: flavorguard-system
spec:
  maxUnavailable: 1
  # A replica that is not serving must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: flavorguard
