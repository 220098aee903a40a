- id: reconlint
  name: reconlint
  description: Find reconcile bugs in Kubernetes controllers
  entry: reconlint check
  language: python
  types_or: [go, python]
  require_serial: true  # one run shares what it has read between the files
  minimum_pre_commit_version: "2.9.2"
