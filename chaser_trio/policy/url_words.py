"""A URL as the words that it says to its site.

Sites spell one thing in many ways: `/user/log-out`, `/UserLogout.php`, `?task=user.logout`. The
rules about actions, tools and logins all read a URL in the one form that is made here.
"""

import re
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, unquote

# Query fields whose value picks the code that runs. Any other holds data, such as a search.
_COMMAND_FIELD = re.compile(
    r"(\w*[_-])?(action\d?|cmd|command|task|op|operation|route)"
    r"|a|act|controller|do|fn|func|function|main_page|method|mode|module|p|page|r|view"
)
_ENDING = re.compile(r"\.(aspx?|cfm|cgi|do|action|jsp|php|pl|html?|json)$", re.IGNORECASE)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W_]+")
_ID = re.compile(r"\d+|(?=.*\d)[0-9a-f-]{16,}", re.IGNORECASE)


class UrlWords(NamedTuple):
    """The parts of a URL, decoded. The names of fields are in lower case."""

    host: str
    segments: list[str]
    fields: dict[str, str]

    @classmethod
    def of(cls, url: str) -> Self:
        """Of a normalised URL. The route of a single-page app goes on from its path."""
        document, _, fragment = url.partition("#")
        path, _, query = document.partition("?")
        if fragment.startswith(("/", "!")):
            path += "/" + fragment[1:].partition("?")[0]
        _, _, host, *parts = path.split("/")
        segments = [*filter(None, (unquote(each.partition(";")[0]) for each in parts))]
        pairs = parse_qsl(query.replace(";", "&"), keep_blank_values=True)
        return cls(host, segments, {name.lower(): value for name, value in pairs})

    @property
    def commands(self) -> dict[str, str]:
        """The fields that pick the code that runs, such as `action=` or `route=`.

        MediaWiki's `title` does so for a special page, and Drupal's `q` for a path.
        """
        return {
            name: value
            for name, value in self.fields.items()
            if _COMMAND_FIELD.fullmatch(name)
            or (name == "title" and ":" in value)
            or (name == "q" and "/" in value)
        }


def phrase(text: str) -> str:
    """The words of a name, in lower case and with single spaces: `addToCart.php` has three."""
    return " ".join(_WORD.findall(_HUMP.sub(" ", _ENDING.sub("", text)).lower()))


def is_id(segment: str) -> bool:
    """Whether it names a record, by a number or a UUID."""
    return bool(_ID.fullmatch(segment))
