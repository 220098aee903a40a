"""The entry point of `reconlint` and `python -m reconlint`."""

import os
import sys


def run() -> None:
    try:
        from reconlint.cli.commands import main
    except KeyboardInterrupt:
        sys.exit(130)
    main(prog_name="reconlint")


if __name__ == "__main__":
    # `-m` puts the working directory first on the path, where a json.py under analysis would be imported.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]
    run()
