"""The same as `ecc evaluate`. Try `python evaluate.py --help`."""

import sys

from ecc.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
