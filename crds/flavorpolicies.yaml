# Generated from src/crd.rs by `UPDATE=1 cargo test generated`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flavorpolicies.flavorguard.dev
spec:
  group: flavorguard.dev
  names:
    categories:
    - flavorguard
    kind: FlavorPolicy
    plural: flavorpolicies
    singular: flavorpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.cpuBaseline.anyOf
      name: Baseline
      type: string
    - jsonPath: .spec.flavorOrder
      name: Order
      type: string
    - jsonPath: .status.selectedQueues
      name: Queues
      type: integer
    - jsonPath: .status.denials
      name: Denials
      type: integer
    - jsonPath: .status.warnings
      name: Warnings
      type: integer
    - jsonPath: .status.wouldDeny
      name: Would-Deny
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          FlavorPolicy sets CPU and GPU baselines, a flavor order and rule severities for
          Kueue's ClusterQueues.
        properties:
          spec:
            description: |-
              Sets baselines, orders and rule severities for the ClusterQueues that it selects. Every policy that selects a
              queue applies to it.
            properties:
              clusterQueueSelector:
                description: Selects ClusterQueues by their labels. Absent selects every queue.
                nullable: true
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              coupledResources:
                description: Sets of resources that must share a resource group, such as [cpu, memory].
                items:
                  items:
                    type: string
                  maxItems: 64
                  minItems: 2
                  type: array
                maxItems: 64
                nullable: true
                type: array
              cpuBaseline:
                description: The least CPU on which the workloads of these queues may run.
                nullable: true
                properties:
                  allowFlex:
                    description: >-
                      Whether AWS's flex families, which may be throttled on long jobs, count. The
                      default is true.
                    nullable: true
                    type: boolean
                  anyOf:
                    description: >-
                      Families (c6i, gcp/c3), types (c6i.large), CPUs (icelake) or scores (amd64/95).
                      Meeting any one is enough.
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                  tolerancePercent:
                    description: How far below the baseline a family may score, from 0 to 50. The default is 15.
                    format: double
                    maximum: 50.0
                    minimum: 0.0
                    nullable: true
                    type: number
                required:
                - anyOf
                type: object
              cpuFeatures:
                description: >-
                  The instruction sets that those CPUs must all have, such as avx512f, amx or
                  x86-64-v4.
                items:
                  maxLength: 64
                  minLength: 1
                  type: string
                maxItems: 32
                minItems: 1
                nullable: true
                type: array
              flavorOrder:
                description: >-
                  The order that each resource group's flavors must be in. Later entries break
                  ties.
                items:
                  enum:
                  - SpotFirst
                  - OnDemandFirst
                  - CheapestFirst
                  - FastestFirst
                  type: string
                maxItems: 3
                minItems: 1
                nullable: true
                type: array
                x-kubernetes-validations:
                - message: SpotFirst and OnDemandFirst contradict each other; keep one of them
                  rule: "!('SpotFirst' in self && 'OnDemandFirst' in self)"
              gpuBaseline:
                description: >-
                  The least GPU for those of their pods that request a whole nvidia.com/gpu or
                  amd.com/gpu.
                nullable: true
                properties:
                  anyOf:
                    description: >-
                      Models (a100-40gb, mi300x) or amounts of memory (nvidia/40Gi). Meeting any one
                      is enough.
                    items:
                      maxLength: 128
                      minLength: 1
                      type: string
                    maxItems: 16
                    minItems: 1
                    type: array
                  tolerancePercent:
                    description: >-
                      How far below a model's bandwidth and throughput a GPU may be, from 0 to 50.
                      The default is 15.
                    format: double
                    maximum: 50.0
                    minimum: 0.0
                    nullable: true
                    type: number
                required:
                - anyOf
                type: object
              mode:
                default: Enforce
                description: >-
                  Enforce or Audit. Under Audit the policy changes no workload and refuses
                  nothing, and warns of what it would do.
                enum:
                - Enforce
                - Audit
                type: string
              rules:
                additionalProperties:
                  description: >-
                    What becomes of a rule's findings. The values run from the most lenient to the
                    strictest.
                  enum:
                  - Ignore
                  - Warn
                  - Deny
                  type: string
                description: |-
                  Deny, Warn or Ignore, by rule id (`flavorguard rules` lists them). The strictest that any policy sets
                  replaces the rule's default.
                nullable: true
                type: object
            type: object
          status:
            description: >-
              What the server finds in the ClusterQueues that the policy selects, as they are
              stored now.
            nullable: true
            properties:
              denials:
                default: 0
                description: How many of their findings would refuse the queue if it were created now.
                format: int32
                type: integer
              queues:
                default: []
                description: >-
                  The queues, those with the worst findings first. At most 200 queues and 200
                  findings are listed.
                items:
                  properties:
                    findings:
                      description: What is wrong with it. `flavorguard check --cluster` gives the fixes.
                      items:
                        properties:
                          field:
                            description: The path of the field at fault.
                            type: string
                          message:
                            description: What is wrong, and what will happen to jobs.
                            type: string
                          rule:
                            description: The rule's id, as `flavorguard rules` lists it.
                            type: string
                          severity:
                            description: Either deny or warn.
                            type: string
                        required:
                        - field
                        - message
                        - rule
                        - severity
                        type: object
                      type: array
                    name:
                      description: The ClusterQueue's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              selectedQueues:
                default: 0
                description: How many ClusterQueues the policy selects.
                format: int32
                type: integer
              warnings:
                default: 0
                description: How many of their findings are warnings.
                format: int32
                type: integer
              wouldDeny:
                default: 0
                description: >-
                  Under mode Audit, how many of those warnings would be denials if the policy
                  were enforced.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: FlavorPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
