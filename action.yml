name: reconlint
description: Find reconcile bugs in Kubernetes controllers written in Go and Python
branding:
  icon: refresh-cw
  color: blue

inputs:
  paths:
    description: Files and folders to report on, one per line, or separated by spaces on a single line.
    default: "."
  strict:
    description: "`true` to also report findings that are less certain. Empty leaves it to the configuration."
    default: ""
  fail-on:
    description: "`warning`, `error` or `never`. Empty leaves it to the configuration, whose default is `warning`."
    default: ""
  since:
    description: >-
      Report only findings that are new since the merge base with this git ref.
      `auto` means the base of a pull request or merge queue, and `none` on other events. `none` reports everything.
    default: auto
  sarif-file:
    description: Also write the findings to this file as SARIF.
    default: ""

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false  # the job's own Python stays as it is

    # -I keeps the repository under analysis off Python's import path.
    - name: Install reconlint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        # Without update-environment, nothing tells this Python where its libpython is.
        export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        "$PYTHON" -I -m venv --clear "$RUNNER_TEMP/reconlint"
        if [ "$RUNNER_OS" = Windows ]; then bin=Scripts; else bin=bin; fi
        "$RUNNER_TEMP/reconlint/$bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    # Inputs go through the environment: pasted into the script, they would be run as shell.
    - name: Run reconlint
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        # In a container job the checkout belongs to another user, and git refuses it. Trust it for this step only.
        if [ "$RUNNER_OS" = Linux ] && command -v git >/dev/null; then
          config=$RUNNER_TEMP/reconlint/gitconfig
          git config --file "$config" --add include.path "${XDG_CONFIG_HOME:-$HOME/.config}/git/config"
          git config --file "$config" --add include.path "${GIT_CONFIG_GLOBAL:-$HOME/.gitconfig}"
          git config --file "$config" --add safe.directory '*'
          export GIT_CONFIG_GLOBAL=$config
        fi
        if [ "$RUNNER_OS" = Windows ]; then bin=Scripts; else bin=bin; fi
        "$RUNNER_TEMP/reconlint/$bin/python" -I -X utf8 -m reconlint.cli.action
