"""The one reader of RSS and Atom, for `response.feed` and for a feed that serves as a sitemap.

It reads a stream, and goes by names and not by depth, so a fault costs at most its own entry.
"""

from collections.abc import Iterable, Iterator
from urllib.parse import urljoin

from msgspec import Struct

from chaser_trio.extract.xml.tokens import EndTag, StartTag, Token

FEED_ROOTS = ("rss", "feed", "rdf")
TOKENS_PER_BATCH = 5_000
MAX_FIELD_LENGTH = 10_000  # above that of any URL that is fetched
MAX_ENTRY_TOKENS = 100_000  # tags and texts; the rest of an entry is left out

_PAGE_RELATIONS = ("alternate", "http://www.iana.org/assignments/relation/alternate")
_LIKE_A_URL = ("http://", "https://", "/")


class Field(Struct):
    """An element in an entry. It is the entry's own unless its prefix marks an extension."""

    name: str
    is_own: bool
    attributes: dict[str, str]
    content: list[Token]

    @property
    def text(self) -> str:
        return "".join([each for each in self.content if isinstance(each, str)]).strip()


class Entry:
    """An `item` or an `entry`, from its start tag and the tokens after it."""

    def __init__(self, tag: StartTag, tokens: list[Token], base: str) -> None:
        prefix, name = split_name(tag.name)
        self.is_atom = name == "entry"
        self.is_cut = len(tokens) >= MAX_ENTRY_TOKENS
        self.about = next((v for key, v in tag.attributes.items() if key.endswith("about")), "")
        self._base = _joined(base, tag.attributes.get("xml:base", ""))
        self._bare_text = tokens[0].strip() if tokens and isinstance(tokens[0], str) else ""
        self._fields: dict[str, list[Field]] = {}
        for field in _fields(tokens, prefix):
            self._fields.setdefault(field.name, []).append(field)

    def named(self, *names: str) -> list[Field]:
        """The entry's own fields in the order of these names, and then those of extensions."""
        fields = (field for name in names for field in self._fields.get(name, ()))
        return sorted(fields, key=lambda each: not each.is_own)

    def text(self, *names: str) -> str:
        """The first text that one of these fields has."""
        return next(filter(None, (each.text for each in self.named(*names))), "")

    def references(self) -> Iterator[str]:
        """Where the entry's page may be, the likeliest first, with `xml:base` applied."""
        for field, written in self._candidates():
            if reference := written.strip():
                own_base = field.attributes.get("xml:base", "") if field else ""
                yield _joined(_joined(self._base, own_base), reference)

    def _candidates(self) -> Iterator[tuple[Field | None, str]]:
        other_types = []
        for link in self.named("link"):
            if link.attributes.get("rel", "alternate").strip().lower() in _PAGE_RELATIONS:
                found = link, link.attributes.get("href") or link.text
                if "html" in link.attributes.get("type", "html"):
                    yield found
                else:
                    other_types.append(found)
        for guid in self.named("guid"):
            flags = {name.lower(): value.lower() for name, value in guid.attributes.items()}
            if flags.get("ispermalink") != "false":
                yield guid, _if_like_a_url(guid.text)
        yield None, self.about
        yield from other_types
        yield from ((c, c.attributes.get("src", "")) for c in self.named("content") if c.is_own)
        yield None, _if_like_a_url(self.text("id") or self._bare_text)


def read_entries(tokens: Iterable[Token]) -> Iterator[list[Entry]]:
    """Yield a feed's entries in small batches. One with no end tag ends where the next starts."""
    batch: list[Entry] = []
    content: list[Token] = []
    start: StartTag | None = None
    base = ends = ""
    for count, token in enumerate(tokens, 1):
        written = "" if isinstance(token, str) else token.name.lower()
        if start and written not in (ends, "item", "entry"):
            if len(content) < MAX_ENTRY_TOKENS:
                content.append(token)
        elif isinstance(token, StartTag) and split_name(written)[1] in ("item", "entry"):
            if start:
                batch.append(Entry(start, content, base))
            start, ends, content = token, written, []
        elif start and written == ends:
            batch.append(Entry(start, content, base))
            start = None
        elif isinstance(token, StartTag) and split_name(written)[1] in (*FEED_ROOTS, "channel"):
            base = _joined(base, token.attributes.get("xml:base", ""))
        if count % TOKENS_PER_BATCH == 0:
            yield batch
            batch = []
    while content and isinstance(content[-1], str):  # the end of the file cut this text short
        content.pop()
    yield [*batch, Entry(start, content, base)] if start else batch


def split_name(written: str) -> tuple[str, str]:
    """A tag's prefix and its name, in lower case. Namespaces are often wrong, and do not count."""
    prefix, _, name = written.lower().rpartition(":")
    return prefix, name


def _fields(tokens: list[Token], own_prefix: str) -> Iterator[Field]:
    """A field reaches to its end tag or, if it has none, to the next tag."""
    ends = [each.name.lower() if isinstance(each, EndTag) else None for each in tokens]
    last = {name: at for at, name in enumerate(ends)}
    end = 0
    for at, tag in enumerate(tokens):
        if at < end or not isinstance(tag, StartTag):
            continue
        prefix, name = split_name(written := tag.name.lower())
        end = at + 1
        if name != "group" and last.get(written, 0) > at:  # a `media:group` only wraps fields
            end = ends.index(written, end)
        while end < len(tokens) and isinstance(tokens[end], str):
            end += 1
        is_own = prefix in ("", own_prefix) or name == "encoded"  # RSS has no other for the text
        yield Field(name, is_own, tag.attributes, tokens[at + 1 : end])


def _if_like_a_url(text: str) -> str:
    return text if text.lower().startswith(_LIKE_A_URL) else ""


def _joined(base: str, reference: str) -> str:
    """Apply an `xml:base`. It may be relative itself, which a WHATWG parser does not take."""
    try:
        return (urljoin(base, reference) if base else reference)[:MAX_FIELD_LENGTH]
    except ValueError:
        return reference[:MAX_FIELD_LENGTH]
