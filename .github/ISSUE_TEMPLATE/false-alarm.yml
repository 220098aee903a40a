name: False alarm
description: reconlint reports a bug in code that is correct
title: "False alarm: "
labels: [false alarm]
body:
  - type: textarea
    id: finding
    attributes:
      label: The finding
      description: The command that you ran, and the whole finding with its trace.
      render: text
    validations:
      required: true
  - type: textarea
    id: code
    attributes:
      label: The code
      description: A repository and commit, or the controller and the helpers that the trace passes through.
    validations:
      required: true
  - type: textarea
    id: why
    attributes:
      label: Why the code is correct
      description: Which step of the trace cannot happen, or why the consequence does not follow.
    validations:
      required: true
  - type: textarea
    id: version
    attributes:
      label: Version and configuration
      description: The output of `reconlint --version`, and your reconlint settings if you have any.
      render: text
    validations:
      required: true
