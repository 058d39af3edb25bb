"""Who wrote an article."""

import html
import re
from collections.abc import Iterator
from itertools import islice, pairwise

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.records.articles.sources import Sources

_TAGS = (
    "author", "article:author", "parsely-author", "sailthru.author", "dc.creator",
    "dcterms.creator", "citation_author", "byl",
)  # fmt: skip
_BY = (
    r"(?:(?:written|posted|published|words|articles?) )?(?:by|von|par|por|door)\b"
    r"|aut(?:h?or|eur)s?\b"
)
_LEAD = re.compile(rf"^\W*(?:{_BY})\W*", re.IGNORECASE)
_BYLINE = re.compile(rf"(?:^|[|·•–—/-]\s|\d,?\s)(?:{_BY}):?\s+(.+)", re.IGNORECASE)
_TAIL = re.compile(
    r"\s[|·•–—/-](?:\s|$)|[|·•(]|\s(?:on|in|at|for|am|le)\s"
    r"|\b(?:last )?(?:updated|published|posted)\b"
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d|\s\d",
    re.IGNORECASE,
)
_AND = re.compile(r"\s(?:and|und|et|&)\s|[,;]\s")
_NO_NAME = re.compile(
    r"https?:|www\.|@|^\W*$|^\d|^(?:about|get|via|view|more|all|read|follow|share|the author)\b"
    r"|^(?:jr|sr|ph\.?d|m\.?d|inc|llc|ltd)\.?$",
    re.IGNORECASE,
)
_LINKED = "a[rel~=author],[itemprop~=author] [itemprop~=name],.p-author,.author .fn"
_NAMED = (
    "[class*=author i][class*=name i],[itemprop~=author],a[href*='/author/'],a[href*='/authors/']"
)
_AROUND = "[class*=author i],[class*=byline i]"
_FULL_NAME = re.compile(r"[A-ZÀ-Ý][a-zß-ž]+(?: [A-Z]\.)? [A-ZÀ-Ý][^\W\d]+")
_MAX_WORDS = 6


def authors_of(sources: Sources) -> list[str]:
    """From the first source that has a name. The site's own name is the last resort."""
    fallback: list[str] = []
    for texts in _candidates(sources):
        names = list(dict.fromkeys(name for text in texts for name in _names(text)))
        if own := [name for name in names if name.lower() != sources.site_name.lower()]:
            return own
        fallback = fallback or names
    return fallback


def _candidates(sources: Sources) -> Iterator[list[str]]:
    for value in sources.stated("author"):
        yield list(_marked_names(value, sources))
    yield from ([sources.tags[name]] for name in _TAGS if name in sources.tags)
    yield from _seen(sources, _LINKED)
    for line, following in pairwise([*sources.byline, ""]):
        if _LEAD.fullmatch(line):
            yield [following]
        elif (match := _BYLINE.search(line)) and not (match[1][0].islower() and " " in match[1]):
            yield [match[1]]
    yield from _seen(sources, _NAMED)
    yield from _seen(sources, _AROUND)
    for line in sources.byline[:4]:  # as in `4 March 2026 · Ann Smith`
        if sources.page.dates.absolute(line):
            parts = map(str.strip, re.split(r"[|·•–—]", line))
            yield [part for part in parts if _FULL_NAME.fullmatch(part)][:1]


def _marked_names(value: object, sources: Sources) -> Iterator[str]:
    for each in value[:50] if isinstance(value, list) else [value]:
        if isinstance(each, dict):
            same = (o for o in sources.objects if "@id" in each and o.get("@id") == each["@id"])
            each = each.get("name") or next(same, {}).get("name")
        if isinstance(each, str):
            yield each


def _seen(sources: Sources, query: str) -> Iterator[list[str]]:
    """The texts of the matches, with those that stand side by side taken together."""
    groups: dict[int, list[str]] = {}
    for node in sources.own(query):
        if node.parent and node.mem_id not in sources.around_headline and node.tag != "body":
            group = groups.setdefault((node.parent if node.tag == "a" else node).mem_id, [])
            group.append(node.attrs.sget("content") or _first_words(node))
    return iter(groups.values())


def _first_words(element: LexborNode) -> str:
    """The first text that is no label. A job's title or a biography may follow in its own tag."""
    inside = islice(element.traverse(include_text=True), 40)
    texts = (squeeze(node.text_content or "") for node in inside if node.is_text_node)
    return next((text for text in texts if len(_LEAD.sub("", text)) > 2), "")


def _names(text: str) -> list[str]:
    text = _LEAD.sub("", squeeze(html.unescape(text[:2000])))
    if len(text) > 200:
        return []
    parts = [part.strip(" ,:") for part in _AND.split(_TAIL.split(text)[0])]
    if len(parts) > 1 and " " not in parts[0]:  # as in `Smith, Ann` or `Marks & Spencer`
        parts = parts if " and " in text else [_TAIL.split(text)[0].strip(" ,:")]
    elif len(parts) > 1:  # a degree is no further name
        parts = [parts[0], *(part for part in parts[1:] if " " in part)]
    return [p for p in parts if len(p.split()) <= _MAX_WORDS and not _NO_NAME.search(p)]
