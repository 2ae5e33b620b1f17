apiVersion: v1
kind: ServiceAccount
metadata:
  name: flavorguard
  namespace: flavorguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flavorguard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flavorguard
subjects:
  - kind: ServiceAccount
    name: flavorguard
    namespace: flavorguard-system
---
# The rest is for the certificate that flavorguard issues to itself. It is not needed with a supplied key pair.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flavorguard-certificates
  namespace: flavorguard-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [flavorguard-tls]
    verbs: [get, update]
  # Kubernetes cannot limit `create` to a name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flavorguard-certificates
  namespace: flavorguard-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: flavorguard-certificates
subjects:
  - kind: ServiceAccount
    name: flavorguard
    namespace: flavorguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: flavorguard-certificates
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [flavorguard]
    verbs: [get, patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [zz-flavorguard]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: flavorguard-certificates
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: flavorguard-certificates
subjects:
  - kind: ServiceAccount
    name: flavorguard
    namespace: flavorguard-system
