"""A seed as people type it."""

import re

from chaser_trio import urls
from chaser_trio.policy.addresses import is_private

_BARE_HOST = re.compile(
    r"(localhost|\d+(\.\d+){3}|\[[\da-f:.]+\]|([\w-]+\.)+[^\W\d][\w-]+\.?|[\w-]+(?=:\d))"
    r"(:\d+)?([/?#].*)?",
    re.IGNORECASE,
)


def seed_url(text: str) -> str:
    """A host with no scheme gets https, or http if it is on this machine or its network."""
    text = text.strip()
    if _BARE_HOST.fullmatch(text):
        host = urls.parse(f"http://{text}").hostname
        text = f"{'http' if is_private(host) else 'https'}://{text}"
    return urls.parse(text).href
