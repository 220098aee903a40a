"""Runs the tests: python scripts/test.py [PYTEST OPTION...]"""

import sys

from environment import CHECKOUT, prepare, run

if __name__ == "__main__":
    sys.exit(run([prepare(dev=True), "-m", "pytest", *sys.argv[1:]], cwd=CHECKOUT))
