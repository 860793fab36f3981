"""The same as `dqn train`."""

import sys

from dqn.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
