"""Whether a group's `Allow` and `Disallow` rules let a URL be fetched (RFC 9309, 2.2.2).

Rules and URLs are compared as octets, once both are spelled alike. So `%7E` is `~` and `é` is
`%C3%A9`, but a reserved character is not its escape: `/*?` does not match `/Why%3F`.
"""

import re
from collections.abc import Iterable
from string import ascii_letters, digits
from urllib.parse import quote

from msgspec import Struct

_UNRESERVED = frozenset(ascii_letters + digits + "-._~")
# An escape, or what needs one. `*` and `$` do, since in a rule they mean something else (2.2.3).
_TO_RESPELL = re.compile(r"%[0-9A-Fa-f]{2}|[^-\w.~:/?\[\]@!&'()+,;=]", re.ASCII)
# The RFC's example escapes `:` and `/` in a query, and browsers escape `'` there.
_QUERY_ESCAPES = str.maketrans({":": "%3A", "/": "%2F", "'": "%27"})
_TARGET = re.compile(r"[^/]*//[^/?#]*([^#]*)")


class _Rule(Struct, frozen=True):
    allows: bool
    octets: int
    parts: tuple[str, ...]  # what lies between its wildcards
    is_anchored: bool

    @classmethod
    def parse(cls, allows: bool, pattern: str) -> "_Rule":
        is_anchored = pattern.endswith("$")
        spelled = "*".join(map(_respell, pattern.removesuffix("$").split("*")))
        parts = tuple(_escape_query(spelled).split("*"))
        return cls(allows, len(spelled) + is_anchored, parts, is_anchored)

    def matches(self, target: str) -> bool:
        """Each part takes its first place, which needs no backtracking."""
        if not target.startswith(self.parts[0]):
            return False
        end = len(self.parts[0])
        for part in self.parts[1:]:
            if (start := target.find(part, end)) < 0:
                return False
            end = start + len(part)
        if not self.is_anchored:
            return True
        return target.endswith(self.parts[-1]) if len(self.parts) > 1 else end == len(target)


class PathRules:
    """The longest rule that matches decides, and `Allow` wins a tie."""

    def __init__(self, patterns: Iterable[tuple[bool, str]]) -> None:
        """Each pattern comes after whether it allows."""
        rules = set()
        for allows, pattern in patterns:
            rules.add(_Rule.parse(allows, pattern))
            if allows and pattern.endswith("/index.html"):  # as Google reads it
                rules.add(_Rule.parse(True, pattern.removesuffix("index.html") + "$"))
        self._rules = sorted(rules, key=lambda rule: (rule.octets, rule.allows), reverse=True)
        # Most URLs start like no plain rule, which one call can tell.
        self._prefixes = tuple(rule.parts[0] for rule in rules if len(rule.parts) == 1)
        self._wild = [rule for rule in self._rules if len(rule.parts) > 1]

    def allows(self, url: str) -> bool:
        """Whether an absolute URL may be fetched. robots.txt itself always may."""
        target = _respell(_TARGET.findall(url)[0]) or "/"
        if target.partition("?")[0] == "/robots.txt":
            return True
        escaped = _escape_query(target)
        for rule in self._rules if escaped.startswith(self._prefixes) else self._wild:
            # What follows a wildcard may lie in the query, though the rule has no `?` to say so.
            if rule.matches(escaped) or (escaped != target and rule.matches(target)):
                return rule.allows
        return True


def _respell(text: str) -> str:
    return _TO_RESPELL.sub(_respell_one, text)


def _respell_one(found: re.Match[str]) -> str:
    if len(text := found[0]) == 1:
        return quote(text, errors="replace")
    character = chr(int(text[1:], 16))
    return character if character in _UNRESERVED else text.upper()


def _escape_query(target: str) -> str:
    path, mark, query = target.partition("?")
    return path + mark + query.translate(_QUERY_ESCAPES) if query else target
