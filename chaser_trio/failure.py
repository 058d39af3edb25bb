"""What became of a request that brought nothing."""

import attrs

from chaser_trio.request import Request
from chaser_trio.response import Response


@attrs.frozen(kw_only=True)
class Failure:
    """A request that ended without a response for its callback."""

    request: Request
    """The last request of a chain of redirects."""
    url: str
    """That request's URL."""
    reason: str
    """Such as `HTTP 404`, `dns`, `timeout` or `robots.txt`."""
    detail: str = ""
    """More about the cause, where more is known."""
    status: int | None = None
    """The HTTP status, if a response came."""
    response: Response | None = None
    """The response, if one came."""
    error: BaseException | None = None
    """The exception behind it, if there was one."""
    skipped: bool = False
    """Whether the crawler chose not to go on."""
