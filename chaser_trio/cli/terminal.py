"""Text from the web or from a file, made fit for a terminal."""

import re
import sys

from chaser_trio.urls import without_password

# C0, DEL, C1, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with no control character and no URL's password."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], without_password(text))


def say(*lines: str) -> None:
    """Tell the user, on standard error."""
    sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))


def show(*lines: str) -> None:
    """Print a command's result, on standard output."""
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))
