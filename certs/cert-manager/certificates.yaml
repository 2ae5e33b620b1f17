# A long-lived CA signs the serving pair, so that renewing the pair leaves the caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: flavorguard-self-signed
  namespace: flavorguard-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: flavorguard-ca
  namespace: flavorguard-system
spec:
  isCA: true
  commonName: flavorguard-ca
  secretName: flavorguard-ca
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    # With the same key, a renewed CA still vouches for the pair that is being served.
    rotationPolicy: Never
  issuerRef:
    name: flavorguard-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: flavorguard-ca
  namespace: flavorguard-system
spec:
  ca:
    secretName: flavorguard-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: flavorguard-serving
  namespace: flavorguard-system
spec:
  dnsNames: [flavorguard.flavorguard-system.svc]
  secretName: flavorguard-serving
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef:
    name: flavorguard-ca
