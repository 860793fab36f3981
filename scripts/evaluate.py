"""The same as `dqn evaluate`."""

import sys

from dqn.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
