"""The `chaser` command. Each subcommand is imported only when it is called."""

import gc
import sys

from chaser_trio.version import VERSION


def main() -> int:
    arguments = sys.argv[1:]
    if arguments in (["version"], ["--version"]):  # the parser takes longer to load than Python
        version()
        return 0
    gc.disable()  # until the command is loaded: imports make many objects and no garbage
    try:
        from chaser_trio.cli.app import dispatch

        return dispatch(arguments)
    except KeyboardInterrupt:
        return 130


def version() -> None:
    """Print the version."""
    print(f"chaser-trio {VERSION}")
