"""`python -m pilus`."""

import sys

from pilus.cli.main import program

if __name__ == "__main__":
    sys.exit(program())
