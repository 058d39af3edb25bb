"""How an agent reaches the web: which URLs it may name, and the engines that fetch them."""

import re
from collections.abc import Sequence
from typing import Unpack

import attrs

from chaser_trio import reasons, urls
from chaser_trio.actors.supervisor import Actors
from chaser_trio.engine import Engine
from chaser_trio.errors import InvalidRequest
from chaser_trio.mcp.pace import Turns
from chaser_trio.mcp.replies import BadCall, shortened
from chaser_trio.pipeline.stage import Stage
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault
from chaser_trio.policy.scope import MAX_URL_LENGTH
from chaser_trio.settings.fields import SettingValues
from chaser_trio.settings.presets import NOT_A_CRAWL

# A client starts the server in some project's folder. That project's state and limits are for its
# own crawls, and its credentials are not for any host that an agent names.
_NOT_THE_PROJECTS = NOT_A_CRAWL | SettingValues(
    headers={},
    cookies={},
    cache_dir=None,
    cache_mode="http",
    max_depth=None,
    job_name=None,
)
_BARE_HOST = re.compile(r"([\w-]+\.)+[a-z]{2,}(:\d+)?/\S*|www\.\S+", re.IGNORECASE)
_MAY_PASS = re.compile(r"HTTP (429|5\d\d)|timeout|network|robots.txt unavailable")
# In place of the texts that name a flag of the command line.
_FOR_AGENTS = {
    reasons.TOOL_PAGE: "It is an edit form, a history or the like. Name it in include to get it.",
    reasons.TRAP: "It looks like an endless calendar or path. Call read for one such page.",
    Fault.PRIVATE.value: "The URL leads to a private address. Only the user can allow those, in "
    "this server's configuration.",
}


def advice(reason: str) -> str:
    """What to tell an agent of a URL that ended so. It may be nothing."""
    passing = "It may pass: try again later." if _MAY_PASS.fullmatch(reason) else ""
    known = reasons.about(reason)
    cause = _FOR_AGENTS.get(reason) or known.advice or (known.rule and f"Cause: {known.rule}.")
    return f"{cause} {passing}".strip()


@attrs.frozen
class Web:
    """One server's way out. Its trappers must be `UNTRUSTED`, so that only the operator decides."""

    turns: Turns
    allow_private: bool

    def checked(self, text: str) -> str:
        """The URL, normalised. Raises `BadCall` for a file, or for what is plainly private.

        The engine judges what a name resolves to, and each redirect.
        """
        text = text.strip()
        try:
            url = urls.parse(f"https://{text}" if _BARE_HOST.fullmatch(text) else text)
        except InvalidRequest as error:
            raise BadCall(f"{error}. Give a whole web address; local files are not read.") from None
        if len(url.href) > MAX_URL_LENGTH:
            raise BadCall(f"A URL may have {MAX_URL_LENGTH:,} characters. Give a shorter one.")
        if is_private(url.hostname) and not self.allow_private:
            host = shortened(url.hostname, 200)
            raise BadCall(f"{host} is refused. {advice(Fault.PRIVATE.value)}")
        return url.href

    def engine(self, stages: Sequence[Stage] = (), **given: Unpack[SettingValues]) -> Engine:
        """One with a state is for a named crawl, whose every pass reads robots.txt anew."""
        settings = _NOT_THE_PROJECTS | given | {"allow_private": self.allow_private}
        fetcher = self.turns.fetcher(reuses_robots="frontier_db" not in given)
        return Engine(pipeline=stages, actors=Actors(fetcher=fetcher), **settings)
