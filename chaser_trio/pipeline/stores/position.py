"""A position in a file: a size, with a digest of the bytes at both ends.

Any edit that adds or removes bytes shifts the far end, so it is noticed without reading the whole
file. A position also tells a crawl's output from other files, wherever it has been moved.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from chaser_trio.items.storable import JsonValue

Position = dict[str, Any]  # "size" and "digest", and whatever a store adds

SAMPLE_BYTES = 64 * 1024


def read_at(descriptor: int, start: int, count: int) -> bytes:
    """Up to `count` bytes from `start`."""
    os.lseek(descriptor, start, os.SEEK_SET)
    return os.read(descriptor, count)


def digest(descriptor: int, size: int) -> str:
    """The digest of a file as it was when it had `size` bytes."""
    count = min(size, SAMPLE_BYTES)
    ends = read_at(descriptor, 0, count) + read_at(descriptor, size - count, count)
    return hashlib.sha256(ends).hexdigest()


def matching_size(path: Path, state: JsonValue) -> int:
    """The size in any stage's state, if that is a position which this file has reached; else 0."""
    if not (isinstance(state, Mapping) and isinstance(size := state.get("size"), int)):
        return 0
    try:
        if path.is_file() and 0 < size <= path.stat().st_size:
            with path.open("rb", buffering=0) as file:
                return size if digest(file.fileno(), size) == state.get("digest") else 0
    except OSError:
        pass  # opening it as an output will name the cause
    return 0
