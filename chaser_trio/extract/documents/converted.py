"""What a crawl and its converter say to each other."""

from collections.abc import Callable, Container
from typing import TYPE_CHECKING

from msgspec import Struct

from chaser_trio.extract.documents.kinds import Kind
from chaser_trio.extract.text.markdown import Heading, Landmark, WrittenMarkdown, to_markdown
from chaser_trio.extract.text.visible import visible_tree

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_SECONDS = 120
MAX_MEMORY_BYTES = 1 << 30
MAX_HTML_CHARS = 50_000_000


class Order(Struct, frozen=True):
    """A document to convert. Text comes in UTF-8."""

    kind: Kind
    body: bytes
    url: str
    name: str
    seconds: int
    memory_bytes: int
    tables: bool = True  # whether to look for them in a PDF


class Refusal(Struct, frozen=True, tag=True):
    """Why there is no result."""

    reason: str


class Converted(Struct, frozen=True, tag=True):
    """A document as HTML. The Markdown comes with it, since writing that may take seconds."""

    html: str
    markdown: str
    headings: list[str]
    landmarks: list[Landmark]
    left_out: dict[str, int]

    @property
    def written(self) -> WrittenMarkdown:
        """What `write` gives for all of it, with links and images."""
        headings = [Heading(text, None) for text in self.headings]
        return WrittenMarkdown(self.markdown, headings, self.landmarks)


def write(
    root: "LexborNode",
    join: Callable[[str], str | None],
    dropped: Container[int] = (),
    *,
    links: bool = True,
    images: bool = True,
) -> WrittenMarkdown:
    """All of a converted document, which has no menus to leave out. A PDF's pages are landmarks."""
    texts: list[str] = []
    headings: list[Heading] = []
    landmarks: list[Landmark] = []
    line = 0
    for part in root.css("body > [data-anchor]") or root.css("body"):
        if part.mem_id in dropped:
            continue
        written = to_markdown([visible_tree(part, dropped)], join, links=links, images=images)
        if text := written.markdown.strip("\n"):
            if anchor := part.attrs.sget("data-anchor"):
                landmarks.append(Landmark(line, anchor))
            texts.append(text)
            headings += (Heading(heading.text, None) for heading in written.headings)
            line += text.count("\n") + 2
    return WrittenMarkdown("\n\n".join(texts), headings, landmarks)
