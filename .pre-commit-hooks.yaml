- id: flavorguard
  name: flavorguard check
  description: Find Kueue queues, flavors and workloads that the cluster would refuse or run badly
  entry: flavorguard check
  language: rust
  files: (?i)\.(ya?ml|json)$
  # A queue is judged beside its flavors and its cohort, which a commit may not touch: check whole folders.
  pass_filenames: false
  args: [.]
