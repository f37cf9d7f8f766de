"""The `asyncgraph` command, told that its container has as many bytes as the first argument.

Making a real control group takes privileges. Nothing enforces this limit, so any peak shows.
"""

import sys

from asyncgraph.cli import main
from asyncgraph.runtime import machine

if __name__ == "__main__":
    limit = int(sys.argv.pop(1))
    machine.usable_memory = lambda: limit
    main()
