"""robots.txt by RFC 9309: its lines, and which of them address this crawler.

Only that crawler's rules are kept. Copying each rule for each agent would be quadratic.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from chaser_trio.policy.robots_paths import PathRules
from chaser_trio.runtime.reprs import repr_without

MAX_ROBOTS_BYTES = 500 << 10
MAX_WILDCARDS = 2_000  # in the rules for one crawler: every URL is tried against each

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_LINE = re.compile(r"[^\r\n]+")
_NAME = re.compile(r"[\w.-]+")
_COMPATIBLE = re.compile(r"compatible; *([\w.-]+)", re.IGNORECASE)
_CRAWLER_WORD = re.compile("bot|crawl|spider|chaser", re.IGNORECASE)
_FIELD = re.compile(
    r"(?:(?P<agent>user[- ]?agent)|(?P<sitemap>site-?maps?)"
    r"|(?P<rule>(?P<allow>allow)|(?P<disallow>di[as]+l+[ao]w)|(?P<delay>crawl[- ]delay)"
    r"|request[- ]rate|visit[- ]time))"
    r"\b\s*:?\s*(?P<value>.*)",
    re.IGNORECASE,
)


class RobotsFile(Struct, frozen=True, kw_only=True):
    """What is known of an origin. A file with a `reason` could not be read, and disallows all."""

    text: str = ""
    expires: float
    reason: str | None = None
    detail: str = ""

    __repr__ = repr_without("text")


class RobotsRules:
    """What one file asks of one crawler. `crawl_delay` is in seconds, and 0 if it names none."""

    def __init__(self, text: str, agent_token: str) -> None:
        rules = _rules_for(agent_token.lower(), text)
        self._paths = PathRules(_affordable(rules))
        self.crawl_delay = _crawl_delay(rules)

    def allows(self, url: str) -> bool:
        """Whether the crawler may fetch a URL of the file's origin."""
        return self._paths.allows(url)


def robots_text(body: bytes) -> str:
    """Decode a body. If it reaches the size limit, the line that the limit cuts is left out.

    A byte that is not UTF-8 is percent-encoded, so that a rule still matches that octet.
    """
    if len(body) >= MAX_ROBOTS_BYTES:
        body = body[: max(body.rfind(end, 0, MAX_ROBOTS_BYTES) for end in b"\r\n") + 1]
    text = body.decode("utf-8-sig", "surrogateescape")
    return _NOT_UTF8.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


def product_token(user_agent: str) -> str:
    """The name by which robots.txt addresses a crawler, even one that starts with `Mozilla/`."""
    names: list[str] = _NAME.findall(re.sub(r"\S+(://|@)\S+", "", user_agent))
    if user_agent.startswith("Mozilla/"):
        names = [*_COMPATIBLE.findall(user_agent), *filter(_CRAWLER_WORD.search, names), *names]
    return names[0] if names else "*"


def sitemaps_in(text: str) -> list[str]:
    """The values of the `Sitemap` lines, each once. Some sites write them as relative URLs."""
    values = (field["value"] for field in _fields(text) if field["sitemap"])
    return list(dict.fromkeys(filter(None, values)))


def _fields(text: str) -> Iterator[re.Match[str]]:
    lines = (line.partition("#")[0].strip() for line in _LINE.findall(text.removeprefix("\ufeff")))
    return filter(None, map(_FIELD.match, lines))


def _rules_for(token: str, text: str) -> list[re.Match[str]]:
    """The rules of all groups that name the token or, if none does, of those for `*` (2.2.1)."""
    rules: dict[str, list[re.Match[str]]] = {}
    agents: set[str] = set()
    group_has_rules = False
    for field in _fields(text):
        if field["agent"]:
            if group_has_rules:
                agents, group_has_rules = set(), False
            if (agent := _agent_in(field["value"])) in (token, "*"):
                agents.add(agent)
                rules.setdefault(agent, [])
        elif field["rule"]:
            group_has_rules = True
            for agent in agents:
                rules[agent].append(field)
    return [rule for rule in rules.get(token, rules.get("*", [])) if rule["value"]]


def _agent_in(value: str) -> str:
    if value.split()[:1] == ["*"]:
        return "*"
    name = _NAME.search(value)
    return name[0].lower() if name else ""


def _crawl_delay(rules: list[re.Match[str]]) -> float:
    for rule in reversed(rules):
        with suppress(ValueError):
            if rule["delay"] and 0 <= (seconds := float(rule["value"])) < math.inf:
                return seconds
    return 0.0


def _affordable(rules: list[re.Match[str]]) -> Iterator[tuple[bool, str]]:
    """Past the limit, err on the site's side: a Disallow ends at its wildcard, an Allow goes."""
    wildcards = 0
    for rule in rules:
        if not (rule["allow"] or rule["disallow"]):
            continue
        pattern = rule["value"]
        plain = re.split(r"[*$]", pattern, maxsplit=1)[0]
        wildcards += pattern.count("*") + pattern.count("$")
        if plain == pattern or wildcards <= MAX_WILDCARDS:
            yield bool(rule["allow"]), pattern
        elif rule["disallow"]:
            yield False, plain or "/"
