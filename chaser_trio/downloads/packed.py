"""Compressed files whose `Content-Encoding` only says what they are. No I/O.

Apache and many buckets send `prices.csv.gz` so. To undo that would save other bytes than those that
were published, under a name that no longer fits them.
"""

from collections.abc import Sequence
from contextlib import suppress

from chaser_trio.downloads.names import name_for
from chaser_trio.headers import Headers
from chaser_trio.net.decoding import Decoder, decoders_for
from chaser_trio.policy.faults import FetchError

_GZIP = (".gz", ".tgz", ".gzip", ".svgz")
_ENDINGS = {"gzip": _GZIP, "x-gzip": _GZIP, "br": (".br",), "zstd": (".zst", ".tzst")}
_MAGIC = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")


def own_coding(urls: Sequence[str], headers: Headers) -> str:
    """The response's content coding, if the file's name says that it is the file's own."""
    coding = headers.get("content-encoding", "").strip().lower()
    if coding not in _ENDINGS:
        return ""
    disposition, content_type = headers.get("content-disposition", ""), headers.get("content-type")
    name = name_for(None, urls, disposition, content_type)
    return coding if name.suffix.lower() in _ENDINGS[coding] else ""


def outer_decoder(coding: str, start: bytes) -> Decoder | None:
    """A decoder for a body that starts so, if the server did compress the file a second time."""
    with suppress(FetchError):
        if next(decoders_for(coding)[0].decode(start), b"").startswith(_MAGIC):
            return decoders_for(coding)[0]
    return None
