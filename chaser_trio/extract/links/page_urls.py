"""From the references on many pages to URLs, with few calls of the URL parser, which is the cost.

A reference is remembered under as much of the base URL as decides its meaning, so on a later page
it costs a look-up. It is still reported there: whether a link is new is for the frontier to say.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

MAX_REMEMBERED = 30_000  # then it starts afresh: a site's menus are back after one page
MAX_LENGTH = 500  # of a reference and its URL together, if they are to be remembered

# A start that many references share, then a path with no dot segment and nothing to escape.
_PLAIN_PATH = re.compile(
    r"(/|(?:\.\./)*+)([\w-][\w/-]*+(?:(?<!/)\.[\w/-]*+)*+(?:\?[\w.=&%+-]*+)?)", re.ASCII
)
# Not `?page=2`, `#top` or `https:`, which take the page's own name or query.
_IN_FOLDER = re.compile(r"[\w.%][^:]*")
_TRIMMED = "".join(map(chr, range(0x21)))  # from the ends of a URL, by its parser

WebUrl = Callable[[str], str | None]
Tables = defaultdict[tuple[str, str, str], dict[str, str]]  # by a start, its URL and an encoding


class PageUrls:
    """Remembers references from one page to the next."""

    def __init__(self) -> None:
        self._tables: Tables = defaultdict(dict)
        self._size = 0

    def resolve(self, references: Iterable[str], web_url: WebUrl, encoding: str) -> list[str]:
        """The distinct `web_url`s of one page's references, without fragments."""
        distinct = {
            each.partition("#")[0] if "#" in each else each.rstrip(_TRIMMED): None
            for each in references
        }
        folder = web_url(".")
        if not folder or len(folder) > MAX_LENGTH:
            return _distinct(_parsed(each, web_url) for each in distinct)
        base = _Base(folder, web_url, encoding, self._tables)
        urls = base.resolve(distinct)
        self._size += 1 + base.learnt
        if self._size > MAX_REMEMBERED:
            self._tables, self._size = defaultdict(dict), 0
        return urls


class _Base:
    """One page's part of the tables: those of its origin, its folder and the folder above."""

    def __init__(self, folder: str, web_url: WebUrl, encoding: str, tables: Tables) -> None:
        origin = folder[: folder.index("/", len("https://")) + 1]
        above = origin if folder == origin else folder[: folder.rindex("/", 0, -1) + 1]
        self._web_url = web_url
        self._starts: dict[str, str | None] = {"/": origin, "../": above, "": folder}
        self._in_origin = tables["/", origin, encoding]
        self._in_above = tables["../", above, encoding]
        self._in_folder = tables["", folder, encoding]
        self.learnt = 0

    def resolve(self, references: Iterable[str]) -> list[str]:
        in_origin, in_above, in_folder = self._in_origin, self._in_above, self._in_folder
        found = [
            in_origin.get(each) or in_above.get(each) or in_folder.get(each) or self._learn(each)
            for each in references
        ]
        return _distinct(found)

    def _learn(self, reference: str) -> str | None:
        url = self._parse(reference)
        if url and len(reference) + len(url) <= MAX_LENGTH and self.learnt < MAX_REMEMBERED:
            self.learnt += 1
            if reference.startswith(("/", "http://", "https://")):
                self._in_origin[reference] = url
            elif reference.startswith("../"):
                self._in_above[reference] = url
            elif _IN_FOLDER.fullmatch(reference):
                self._in_folder[reference] = url
        return url

    def _parse(self, reference: str) -> str | None:
        if plain := _PLAIN_PATH.fullmatch(reference):
            start, rest = plain.groups()
            if start not in self._starts:
                self._starts[start] = self._web_url(start)
            return (folder := self._starts[start]) and folder + rest
        return _parsed(reference, self._web_url)


def _parsed(reference: str, web_url: WebUrl) -> str | None:
    """With the mark of its fragment put back, since a space before that is part of the URL."""
    return (url := web_url(f"{reference}#")) and url.removesuffix("#")


def _distinct(urls: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, urls)))
