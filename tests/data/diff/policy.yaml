apiVersion: flavorguard.dev/v1alpha1
kind: FlavorPolicy
metadata: {name: fast}
spec:
  cpuBaseline: {anyOf: [c6i]}
