"""The same as `ecc train`. Try `python train.py --help`."""

import sys

from ecc.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
