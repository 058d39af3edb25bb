"""Whether a whole answer is something else than the file, such as a maintenance page. No I/O.

The bytes count for more than the label: a script sends a PDF as `text/html` unless it is told
otherwise, and a server may send its error page under the type of the file.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from chaser_trio.downloads.ranges import FileVersion
from chaser_trio.extract.content import HTML_TYPES, declared_type, is_binary, mime_type_of
from chaser_trio.policy.url_rules import NOT_PAGES

SAMPLE_BYTES = 2048

_TEXT = frozenset({"css", "csv", "ics", "json", "jsonl", "svg", "tsv", "txt", "xml"})
_MAY_HOLD_HTML = frozenset({"doc", "txt", "xls"})  # as many an "export to Excel" does
_DOCUMENT = rb"<(?:!doctype\s+html|html|head|body)[\s>]"
_HAS_DOCUMENT = re.compile(_DOCUMENT, re.I)
_IS_DOCUMENT = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|<!--.*?-->|<\?xml[^>]*>)*+" + _DOCUMENT, re.I | re.S
)


class Sample(NamedTuple):
    """What the server said of a body, and its first bytes."""

    version: FileVersion
    start: bytes

    @property
    def label(self) -> str:
        """Its declared type."""
        return declared_type([self.version.content_type or ""])

    @property
    def is_page(self) -> bool:
        """Whether it is HTML."""
        if self.label not in HTML_TYPES or is_binary(self.start):
            return bool(_IS_DOCUMENT.match(self.start))
        return mime_type_of([], self.start) in HTML_TYPES or bool(_HAS_DOCUMENT.search(self.start))


def unlike_copy(answer: Sample, copy: Sample) -> str | None:
    """What came, if it is not of the same kind as the earlier copy."""
    if answer.is_page and not copy.is_page:
        return "a web page"
    if is_binary(copy.start) and not answer.start:
        return "an empty answer"
    if is_binary(copy.start) and not is_binary(answer.start) and answer.label != copy.label:
        return "text"
    return None


def unlike_names(answer: Sample, names: Iterable[PurePosixPath]) -> str | None:
    """What came, if one of the file's names promises something else."""
    endings = {name.suffix.lower().removeprefix(".") for name in names}
    is_labelled_page = answer.label in HTML_TYPES
    if answer.version.disposition or not is_labelled_page:
        endings -= _MAY_HOLD_HTML
    if endings & (NOT_PAGES - _TEXT) and is_labelled_page and not is_binary(answer.start):
        return "a web page"
    return "a web page" if endings & (NOT_PAGES | _TEXT) and answer.is_page else None
