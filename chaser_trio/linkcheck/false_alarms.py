"""What looks broken to a program, and may well work for a person with a browser."""

import re

from chaser_trio.failure import Failure
from chaser_trio.policy.faults import Fault
from chaser_trio.response import Response

# These say nothing about the link itself.
_INCONCLUSIVE = (
    *("HTTP 429", "robots.txt unavailable", "not for this account"),
    *(Fault.TOO_LARGE, Fault.HEADERS_TOO_LARGE, Fault.NOT_CACHED, Fault.PROXY),
)
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated")
_CHALLENGE_PAGE = re.compile(
    rb"<title>(Just a moment\.\.\.|Attention Required! \| Cloudflare)|captcha-delivery\.com"
)
# Parameters, routes, and the lines and comments of a code host.
_READ_BY_SCRIPTS = re.compile(
    r".*[=/].*|L\d+(C\d+)?(-L?\d+(C\d+)?)?|(issuecomment-|discussion_r)\d+"
)


def is_inconclusive(failure: Failure) -> bool:
    """Whether the link may be sound all the same."""
    return failure.skipped or failure.reason in _INCONCLUSIVE


def is_bot_challenge(response: Response) -> bool:
    """Whether a bot-protection service gave the response, and not the site."""
    status, headers = response.status, response.headers
    if status == 999 or any(name in headers for name in _CHALLENGE_HEADERS):
        return True
    if status == 403 and ("x-datadome" in headers or headers.get("server") == "AkamaiGHost"):
        return True
    return status in (403, 503) and bool(_CHALLENGE_PAGE.search(response.body))


def anchor_in(fragment: str, *, on_site: bool) -> str:
    """The anchor that a page must have for this fragment to work, or "" if it needs none."""
    fragment = fragment.partition(":~:")[0]  # what follows is text to highlight
    if fragment.lower() == "top" or fragment.startswith(("/", "!")):  # or a script's route
        return ""
    return fragment if on_site or not _READ_BY_SCRIPTS.fullmatch(fragment) else ""
