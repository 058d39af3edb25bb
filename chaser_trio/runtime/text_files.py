"""How a text file was saved. One that must be UTF-8 needs only the codec `utf-8-sig`."""

import re

from w3lib.encoding import read_bom


def marked_codec(start: bytes) -> str | None:
    """The codec that the first bytes show, if any. It drops their byte order mark."""
    name, mark = read_bom(start)  # it knows XML in UTF-16 even without one
    if name and mark:
        return "utf-8-sig" if name == "utf-8" else name[: len("utf-16")]
    return name


def delimiter_of(text: str, candidates: str) -> str:
    """The commonest candidate in the first row, outside quoted cells. The first wins a tie."""
    quoted_cell = rf'(?<![^{candidates}]) *+"(?:[^"]|"")*+"'
    row = re.sub(quoted_cell, "", text.lstrip("\r\n")).partition("\n")[0]
    return max(candidates, key=row.count)
