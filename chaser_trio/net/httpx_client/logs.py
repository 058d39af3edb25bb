"""Keeps a crawl's credentials out of what the libraries under httpx log at DEBUG.

Only the crawl's own exchanges are touched. What the program sends by itself is logged as before.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_is_muted = ContextVar("is_muted", default=False)


def _is_heard(record: logging.LogRecord) -> bool:
    return not _is_muted.get()


logging.getLogger("hpack.hpack").addFilter(_is_heard)
logging.getLogger("hpack.table").addFilter(_is_heard)


@contextmanager
def hpack_muted() -> Iterator[None]:
    """Drop all that hpack logs for this task: even its encoded blocks give the fields away."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


class _SocksLogin(tuple[bytes, ...]):
    __slots__ = ()

    def __repr__(self) -> str:
        return "***"


async def hide_secrets(event: str, details: dict[str, Any]) -> None:
    """httpcore shows each step's details here, and then logs them at DEBUG."""
    if event.endswith("receive_response_headers.complete"):
        details.clear()  # `Set-Cookie` is among them
    elif event.endswith("setup_socks5_connection.started") and details.get("auth"):
        details["auth"] = _SocksLogin(details["auth"])  # these are the step's very arguments
