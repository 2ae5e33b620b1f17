- says: "remove spec.parentName from the Cohort that is meant to be the root"
  follow:
  - {op: remove, path: /Cohort company/spec/parentName}
