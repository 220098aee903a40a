- id: reconlint
  name: reconlint
  description: Find reconcile bugs in Kubernetes controllers
  entry: reconlint check
  language: python
  types_or: [go, python, makefile, shell, yaml]
  exclude: ^(?!\.github/workflows/|(.*/)?action\.ya?ml$|(?i:.*(crd|custom[-_]?resource))).*\.ya?ml$  # YAML, but for workflows and CRDs
  require_serial: true  # one run shares what it has read between the files
  minimum_pre_commit_version: "2.9.2"
