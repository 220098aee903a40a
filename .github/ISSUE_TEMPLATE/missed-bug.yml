name: Missed bug
description: reconlint says nothing about a reconcile bug
title: "Missed bug: "
labels: [missed bug]
body:
  - type: textarea
    id: code
    attributes:
      label: The code
      description: A repository, commit and line, or the controller and its helpers. Link the fix if there is one.
    validations:
      required: true
  - type: textarea
    id: consequence
    attributes:
      label: What goes wrong
      description: Which call fails, and what then happens in the cluster.
    validations:
      required: true
  - type: input
    id: rule
    attributes:
      label: The rule that should report it
      description: From `reconlint rules`. Leave it empty if none fits.
  - type: textarea
    id: output
    attributes:
      label: Version and output
      description: The output of `reconlint --version`, and of `reconlint check --strict FILE` with its last line.
      render: text
    validations:
      required: true
