apiVersion: batch/v1
kind: Job
metadata:
  name: plain
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"gcp/c3 from ClusterQueue batch\"],\"added\":[\"cloud.google.com/machine-family In #7a6abd83\"],\"pods\":{\"main\":[[0]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: work
        resources:
          requests:
            cpu: 4
            memory: 1Gi
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: cloud.google.com/machine-family
                operator: In
                values:
                - a3
                - c2d
                - c3
                - c3d
                - c4
                - c4d
                - c4n
                - h3
                - h4d
                - m3
                - n4
                - n4d
                - t2d
                - z3
---
apiVersion: batch/v1
kind: Job
metadata:
  name: own-terms
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"gcp/c3 from ClusterQueue batch\"],\"added\":[\"cloud.google.com/machine-family In #7a6abd83\"],\"pods\":{\"main\":[[0]]}}"
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: work
        resources:
          requests:
            cpu: 4
            memory: 1Gi
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: cloud.google.com/machine-family
                operator: In
                values:
                - c3
              - key: cloud.google.com/machine-family
                operator: In
                values:
                - a3
                - c2d
                - c3
                - c3d
                - c4
                - c4d
                - c4n
                - h3
                - h4d
                - m3
                - n4
                - n4d
                - t2d
                - z3
