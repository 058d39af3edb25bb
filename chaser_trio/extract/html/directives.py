"""What a page asks of its reader, in meta tags and headers: to move on, or to follow no link."""

import re
from collections.abc import Iterable, Mapping

from selectolax.lexbor import LexborNode

IMMEDIATE_SECONDS = 1
REFRESH_BYTES = 8192

# https://html.spec.whatwg.org/multipage/semantics.html#shared-declarative-refresh-steps
_REFRESH = re.compile(
    r"\s*(?=[\d.])(\d*+)[\d.]*+(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(?:'([^']*)|\"([^\"]*)|(.*))",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_REFRESH_HINT = re.compile(rb"""-equiv\s*=\s*["']?refresh""", re.IGNORECASE)
_RULES_WITH_VALUES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


def parse_refresh(content: str) -> tuple[float, str] | None:
    """The seconds to wait and the target, if there is one."""
    match = _REFRESH.match(content)
    target = match and (match[2] or match[3] or match[4] or "").strip()
    return (float(match[1] or 0), target) if match and target else None


def may_refresh(body: bytes) -> bool:
    """Whether a tree is worth building to look for a meta refresh."""
    return bool(_REFRESH_HINT.search(body, 0, REFRESH_BYTES))


def immediate_target(content: str) -> str | None:
    """Where a refresh leads, if it does so at once."""
    refresh = parse_refresh(content)
    return refresh[1] if refresh and refresh[0] <= IMMEDIATE_SECONDS else None


def immediate_targets(root: LexborNode) -> list[str]:
    """A refresh inside `noscript` leads to a "please enable JavaScript" page: leave it."""
    metas = root.css("meta[http-equiv=refresh i]:not(noscript *)")
    return [target for meta in metas if (target := immediate_target(meta.attrs.sget("content")))]


def header_forbids_following(value: str, agent: str) -> bool:
    """Read one X-Robots-Tag, in which `name:` makes the rules after it that agent's alone."""
    applies = True
    for rule in value.lower().split(","):
        name, colon, rest = (part.strip() for part in rule.partition(":"))
        if colon and " " not in name and name not in _RULES_WITH_VALUES:
            applies, rule = name in (agent, "robots", "*"), rest
        if applies and _forbids_following(rule):
            return True
    return False


def meta_forbids_following(metas: Iterable[Mapping[str, str | None]], agent: str) -> bool:
    """Whether a `meta` element with these attributes says `nofollow`, to all or to this agent."""
    for meta in metas:
        applies = (meta.get("name") or "").strip().lower() in ("robots", agent)
        if applies and _forbids_following((meta.get("content") or "").lower()):
            return True
    return False


def _forbids_following(rules: str) -> bool:
    """The `none` of `max-image-preview: none` is a value, and not the rule of that name."""
    words = re.split(r"[\s,;]+", re.sub(r":\s+", ":", rules))
    return "nofollow" in words or "none" in words
