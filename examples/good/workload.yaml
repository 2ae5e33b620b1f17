# An ordinary Job for queue.yaml. It is stored with a node affinity that meets the queue's baseline.
# kubectl applies a folder by file name, and a Job must come after its queue: job.yaml would sort too early.
apiVersion: batch/v1
kind: Job
metadata:
  name: render
  namespace: default
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: render
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 2, memory: 4Gi}
