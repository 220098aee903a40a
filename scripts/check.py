"""Runs `reconlint check` from this checkout: python scripts/check.py PATH [OPTION...]"""

import sys

from environment import prepare, run

if __name__ == "__main__":
    sys.exit(run([prepare(dev=False), "-P", "-m", "reconlint", "check", *sys.argv[1:]]))
