- id: reconlint
  name: reconlint
  description: Find reconcile bugs in Kubernetes controllers
  entry: reconlint check
  language: python
  types_or: [go, python, makefile, shell, yaml]
  exclude: ^(?!\.github/workflows/|(.*/)?action\.ya?ml$).*\.ya?ml$  # YAML, other than workflows
  require_serial: true  # one run shares what it has read between the files
  minimum_pre_commit_version: "2.9.2"
