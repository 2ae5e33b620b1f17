# Generated from src/crd.rs by `UPDATE=1 cargo test generated`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinefamilies.flavorguard.dev
spec:
  group: flavorguard.dev
  names:
    categories:
    - flavorguard
    kind: MachineFamily
    plural: machinefamilies
    singular: machinefamily
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.like
      name: Like
      type: string
    - jsonPath: .spec.arch
      name: Arch
      type: string
    - jsonPath: .spec.score
      name: Score
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          MachineFamily adds a family of machines to flavorguard's catalog, or corrects
          one.
        properties:
          spec:
            description: >-
              Adds a family to the machine catalog, or corrects the one of the same name.
              Give `like`, or `arch` and `score`.
            properties:
              arch:
                description: "The CPU architecture: amd64 or arm64."
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: must be amd64 or arm64
                  rule: self in ['amd64', 'arm64']
              family:
                description: "The family's name where it cannot be the object's: Dads_v5, or gcp/c3 for a name that two clouds use."
                nullable: true
                type: string
              features:
                description: >-
                  The instruction sets that all of its nodes have, such as x86-64-v4 and amx.
                  They replace those of `like`.
                items:
                  maxLength: 64
                  minLength: 1
                  type: string
                maxItems: 32
                minItems: 1
                nullable: true
                type: array
              like:
                description: >-
                  A family or a CPU whose architecture, scores and features this one takes, such
                  as c6a, gcp/c3 or icelake.
                nullable: true
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: |-
                  Labels that make a node one of this family, whatever its instance type. Where several selectors match a node,
                  the one with the most labels wins.
                maxProperties: 8
                minProperties: 1
                nullable: true
                type: object
              score:
                description: The speed of one thread, where c6i is 100.
                format: double
                maximum: 10000.0
                minimum: 1.0
                nullable: true
                type: number
              scorePerVcpu:
                description: The speed of each vCPU when all are busy, where c6i is 100.
                format: double
                maximum: 10000.0
                minimum: 1.0
                nullable: true
                type: number
              types:
                description: The values of node.kubernetes.io/instance-type on this family's nodes.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 1024
                nullable: true
                type: array
            type: object
            x-kubernetes-validations:
            - message: set like to a family with the same CPU, or set arch and score
              rule: >-
                has(self.like) || has(self.score) || has(self.scorePerVcpu) || has(self.types)
                || has(self.features) || has(self.nodeSelector)
        required:
        - spec
        title: MachineFamily
        type: object
    served: true
    storage: true
