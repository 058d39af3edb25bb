"""Part of the migration to format 3: keys of format 1 lose their session ids.

A state of format 2 may have such keys too, if it began as format 1. Requests that are done move
first. One whose new key is taken keeps its old one, unless it has the higher standing, so no
request that may still be sent is lost. Those remember their first key, since a try that was killed
may have left claims and rows under it.
"""

from chaser_trio import urls
from chaser_trio.frontier.keys import url_of

STANDING = {"refused": 0, "redirected": 1, "skipped": 2, "failed": 2, "pending": 2, "done": 2}


def new_key(key: str, url: str | None = None) -> str:
    """The key itself, unless the request's URL has a session id."""
    url = url or url_of(key)
    if urls.without_session(url) == url:
        return key
    return urls.canonical(url) + key.removeprefix(url_of(key))
