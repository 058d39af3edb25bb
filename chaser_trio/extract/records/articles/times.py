"""When an article was published and changed."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.records.articles.sources import Sources
from chaser_trio.extract.records.page import is_sentence, stamp_of

_PUBLISHED_TAGS = (
    "article:published_time", "citation_date", "dcterms.issued", "dc.date.issued", "sailthru.date",
    "dcterms.created", "dc.date", "date",
)  # fmt: skip
_PUBLISHING = re.compile(r"publish|publication|pub.?date")
_PUBLISHED_ELEMENTS = "[itemprop~=datePublished],time[pubdate],time.published,abbr.published"
_MODIFIED_TAGS = ("article:modified_time", "og:updated_time", "dcterms.modified", "datemodified")
_CHANGED = re.compile(
    r"updated?|modified|edited|revised|reviewed|aktualisiert|mis à jour|actualizado", re.IGNORECASE
)
_DATED = "time,[class*=date i],[class*=publish i],[class*=posted i],[class*=byline i],[class*=meta]"
_NEAR = 8  # lines of the byline that are surely about this article
_IN_URL = re.compile(r"/(\d{4})[/-](\d\d)[/-](\d\d)(?!\d)")


def published_of(sources: Sources) -> date | None:
    """By the markup, unless the byline shows an earlier day: some sites stamp each rebuild."""
    marked = _first(sources, _marked(sources))
    seen = _first(sources, chain(_said(sources, _NEAR), _stamps(sources, _PUBLISHED_ELEMENTS)))
    if marked and seen and seen.toordinal() < marked.toordinal():
        return seen
    return marked or _first(sources, _unmarked(sources)) or _relative(sources)


def modified_of(sources: Sources) -> date | None:
    """By the markup, or else the byline."""
    return _first(sources, _modified(sources))


def _marked(sources: Sources) -> Iterator[object]:
    yield from sources.stated("datePublished")
    yield from map(sources.tags.get, _PUBLISHED_TAGS)
    yield from (value for name, value in sources.tags.items() if _PUBLISHING.search(name))
    yield from _stamps(sources, _PUBLISHED_ELEMENTS)


def _unmarked(sources: Sources) -> Iterator[object]:
    yield from _said(sources)
    yield from ("-".join(parts) for parts in _IN_URL.findall(sources.page.url))
    yield from sources.stated("dateCreated")
    changed = _first(sources, _said_changed(sources))
    for text in _stamps(sources, _DATED):
        day = sources.page.dates.absolute(_CHANGED.split(text)[0])
        if day and not (changed and day.toordinal() == changed.toordinal()):
            yield text
    yield from _said(sources, in_sentences=True)  # a byline in another language may be one


def _said(sources: Sources, lines: int | None = None, in_sentences: bool = False) -> Iterator[str]:
    """The byline, less what it says of changes."""
    for line in _with_stamps(sources, lines):
        if is_sentence(line) == in_sentences:
            yield _CHANGED.split(line)[0]


def _with_stamps(sources: Sources, lines: int | None = None) -> Iterator[str]:
    """The byline. A `time` in it gives its exact value in place of its words."""
    times = [(squeeze(n.text()), n.attrs.sget("datetime")) for n in sources.own("time[datetime]")]
    for line in sources.byline[:lines]:
        for words, stamp in times:
            if words and words in line and sources.page.dates.absolute(stamp):
                line = line.replace(words, f" {stamp} ")
                break
        yield line


def _modified(sources: Sources) -> Iterator[object]:
    yield from sources.stated("dateModified")
    yield from map(sources.tags.get, _MODIFIED_TAGS)
    # WordPress gives both classes to the one time of a post that was never changed.
    yield from _stamps(sources, "[itemprop~=dateModified],time.updated:not(.published)")
    yield from _said_changed(sources)


def _said_changed(sources: Sources) -> Iterator[str]:
    yield from (part for line in _with_stamps(sources) for part in _CHANGED.split(line)[1:])


def _stamps(sources: Sources, query: str) -> Iterator[str]:
    for node in sources.own(query):
        yield stamp_of(node)
        if len(text := squeeze(node.text(separator=" ")[:1000])) < 120:
            yield text


def _first(sources: Sources, texts: Iterable[object]) -> date | None:
    days = (sources.page.dates.absolute(text) for text in texts if text and isinstance(text, str))
    return next((day for day in days if day and (day.year, day.month) != (1970, 1)), None)


def _relative(sources: Sources) -> date | None:
    element = next(sources.own("time,.date,.post-date,.entry-date,.published"), None)
    text = element.text(separator=" ")[:1000] if element else ""
    return sources.page.dates.read(_CHANGED.split(text)[0])
