apiVersion: apps/v1
kind: Deployment
metadata:
  name: flavorguard
  namespace: flavorguard-system
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: flavorguard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flavorguard
    spec:
      serviceAccountName: flavorguard
      nodeSelector:
        kubernetes.io/os: linux
      # Preferences, so that a cluster with one node or no zones still gets both replicas.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: flavorguard
                matchLabelKeys: [pod-template-hash]
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: flavorguard
                matchLabelKeys: [pod-template-hash]
      # No user is named, because OpenShift assigns one and refuses any other. Elsewhere the image's user, 65532, applies.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: flavorguard
          image: flavorguard
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --listen=0.0.0.0:8443
            - --ops-listen=0.0.0.0:8080
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: https
              containerPort: 8443
            - name: ops
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /readyz
              port: ops
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: ops
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 64Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
