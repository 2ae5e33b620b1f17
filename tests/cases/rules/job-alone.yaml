# expect: clean
# The file holds no LocalQueue at all, so it does not show that this one is missing.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: default
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: work, resources: {limits: {cpu: 1}}}]
