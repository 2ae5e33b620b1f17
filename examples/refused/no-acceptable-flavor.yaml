# The Job's baseline rules out the only family that its own selector allows, so it could never run.
apiVersion: batch/v1
kind: Job
metadata:
  name: nowhere
  namespace: default
  annotations:
    flavorguard.dev/cpu-baseline: c6i
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        karpenter.k8s.aws/instance-family: m5
      containers:
        - name: render
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 2, memory: 4Gi}
