# Keeps an emulated Kueue running: a late answer to its liveness probe, or a lease renewed late, would restart it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: kueue-controller-manager, namespace: kueue-system}
      spec:
        template:
          spec:
            containers:
              - name: manager
                livenessProbe: null
                readinessProbe: {timeoutSeconds: 10}
                # The control plane's node has no more CPUs than the guest.
                resources: {requests: {cpu: 100m}}
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: kueue-manager-config, namespace: kueue-system}
      data:
        controller_manager_config.yaml: |
          apiVersion: config.kueue.x-k8s.io/v1beta2
          kind: Configuration
          health: {healthProbeBindAddress: ":8081"}
          leaderElection: {leaderElect: false}
          integrations:
            frameworks: [batch/job, pod, deployment, statefulset]
