# kind applies this file and needs an object in it. The network itself is pod-network.service.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pod-network
  namespace: kube-system
