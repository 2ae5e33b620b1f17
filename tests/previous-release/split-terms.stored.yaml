apiVersion: batch/v1
kind: Job
metadata:
  name: plain
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
  annotations:
    flavorguard.dev/applied: "{\"v\":1,\"why\":[\"c6i from ClusterQueue batch\"],\"added\":[\"node.kubernetes.io/instance-type In #67a9c128\",\"pool NotIn a\",\"rack NotIn x\",\"pool In b\",\"rack In x\",\"node.kubernetes.io/instance-type DoesNotExist\",\"pool In a\",\"rack In z\"],\"pods\":{\"main\":[[0,1],[0,2],[3,4,5],[6,7,5]]}}"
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
              - key: node.kubernetes.io/instance-type
                operator: In
                values:
                - c6i.12xlarge
                - c6i.16xlarge
                - c6i.24xlarge
                - c6i.2xlarge
                - c6i.32xlarge
                - c6i.4xlarge
                - c6i.8xlarge
                - c6i.large
                - c6i.metal
                - c6i.xlarge
              - key: pool
                operator: NotIn
                values:
                - a
            - matchExpressions:
              - key: node.kubernetes.io/instance-type
                operator: In
                values:
                - c6i.12xlarge
                - c6i.16xlarge
                - c6i.24xlarge
                - c6i.2xlarge
                - c6i.32xlarge
                - c6i.4xlarge
                - c6i.8xlarge
                - c6i.large
                - c6i.metal
                - c6i.xlarge
              - key: rack
                operator: NotIn
                values:
                - x
            - matchExpressions:
              - key: pool
                operator: In
                values:
                - b
              - key: rack
                operator: In
                values:
                - x
              - key: node.kubernetes.io/instance-type
                operator: DoesNotExist
            - matchExpressions:
              - key: pool
                operator: In
                values:
                - a
              - key: rack
                operator: In
                values:
                - z
              - key: node.kubernetes.io/instance-type
                operator: DoesNotExist
