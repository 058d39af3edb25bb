"""Text from the web or from a file, made fit for a terminal."""

import json
import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime

from chaser_trio.urls import MAX_SHOWN, without_password

# C0, DEL, C1, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


_log_format = "text"


def set_log_format(name: str) -> None:
    """Choose, for the whole process, whether standard error gets text or JSON."""
    global _log_format
    _log_format = name


def is_json() -> bool:
    """Whether standard error gets JSON."""
    return _log_format == "json"


def is_for_people() -> bool:
    """Whether standard error is a terminal, on which progress and a summary may be drawn."""
    return sys.stderr.isatty() and not is_json()


def printable(text: str) -> str:
    """One line, with no control character and no URL's password."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], _shortened(text))


def _shortened(text: str) -> str:
    return without_password(text) + ("..." if len(text) > MAX_SHOWN else "")


def say(*lines: str) -> None:
    """Tell the user, on standard error."""
    if not is_json():
        sys.stderr.write("".join(f"{printable(line)}\n" for line in lines))
        return
    for line in lines:
        level = re.match("(warning|error): ", line)
        say_event(level[1] if level else "info", {"event": line[level.end() if level else 0 :]})


def say_event(level: str, fields: Mapping[str, object]) -> None:
    """One line of JSON on standard error, in ASCII."""
    from chaser_trio.items.storable import as_json

    stamp = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "level": level}
    line = json.dumps(stamp | {name: _masked(as_json(each)) for name, each in fields.items()})
    sys.stderr.write(line.replace("\x7f", "\\u007f") + "\n")


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return _shortened(value) if isinstance(value, str) else value


def show_json(result: object) -> None:
    """Print a command's result as one line of JSON, in ASCII."""
    sys.stdout.write(json.dumps(_masked(result)).replace("\x7f", "\\u007f") + "\n")


def show_item(line: str) -> None:
    """Print an item's JSON with the value that an output would get: not cut, and not masked."""
    sys.stdout.write(_UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n")


def show(*lines: str) -> None:
    """Print a command's result, on standard output."""
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines))
