apiVersion: v2
name: flavorguard
description: Admission webhook that keeps Kueue's flavors in order and its jobs on fast enough CPUs
version: 0.2.0
appVersion: 0.2.0
# Match conditions are stable from here on.
kubeVersion: ">=1.30.0-0"
keywords: [kueue, admission, webhook, karpenter]
