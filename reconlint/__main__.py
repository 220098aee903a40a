"""`python -m reconlint`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the working directory first on the path, where a json.py under analysis would be imported.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]

    from reconlint.cli import main

    main(prog_name="reconlint")
