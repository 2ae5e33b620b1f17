# kind applies this file too. No scenario claims a volume, so nothing provisions them.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
provisioner: kubernetes.io/no-provisioner
