"""A response's body at each step of being read: its type, its text, its tree and its links.

Each step is taken on first use, once. Nothing here refers back to the response, so the tree is
freed as soon as the response is.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from selectolax.lexbor import LexborNode
from w3lib.encoding import html_to_unicode

from chaser_trio import urls
from chaser_trio.errors import Skip, is_panic
from chaser_trio.extract import content
from chaser_trio.extract.html import directives
from chaser_trio.extract.html.tree import parse_html
from chaser_trio.extract.links.elements import LinkElements
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.links.page_urls import PageUrls
from chaser_trio.extract.origin import Origin
from chaser_trio.extract.query.selector import Selector, element_of, page_selector, trees_of
from chaser_trio.extract.text.nodes import Node
from chaser_trio.headers import Headers

if TYPE_CHECKING:
    from chaser_trio.extract.documents.converted import Converted
    from chaser_trio.extract.text.markdown import WrittenMarkdown


class ParsedBody:
    """What the readers of one response share."""

    converted: "Converted | None" = None  # the HTML that stands for a body of another kind

    def __init__(self, url: str, headers: Headers, data: bytes, fetched_at: float = 0) -> None:
        self.url, self.headers, self.data = url, headers, data
        self._fetched_at = fetched_at
        self.mime_type = content.mime_type_of(headers.get_list("content-type"), data)
        self.is_binary = content.is_binary(data)
        self.left_out: dict[str, int] = {}
        self.misses: dict[str, str] = {}  # see `query/misses.py`

    def release(self) -> None:
        """Free the text and the tree, which is many times the body's size. A use rebuilds them."""
        for name in ("decoded", "selector", "main_tree", "link_elements"):
            self.__dict__.pop(name, None)

    def read_as(self, converted: "Converted") -> None:
        """From now on, this HTML stands for the body."""
        self.release()
        self.converted = converted
        self.left_out.update(converted.left_out)

    @cached_property
    def is_html(self) -> bool:
        if self.mime_type in content.XML_TYPES:
            return content.has_xhtml_root(self.decoded[1])
        return self.mime_type in content.HTML_TYPES and not self.is_binary

    @cached_property
    def decoded(self) -> tuple[str, str]:
        """The name of the encoding, and the text."""
        content_type = self.headers.get("content-type", "")
        if self.mime_type.endswith("json"):
            content_type += "; charset=utf-8"  # RFC 8259, 8.1: not a meta tag inside a string
        try:
            return html_to_unicode(content_type, self.data, url=self.url)
        except BaseException as error:
            # w3lib's Rust half panics on a body that ends in "<meta", which would end the crawl.
            if is_panic(error):
                raise Skip("text cannot be decoded") from error
            raise

    # The tree

    @property
    def has_tree(self) -> bool:
        return self.is_html or self.converted is not None

    @property
    def html(self) -> str:
        """What the HTML tree is built from."""
        if self.converted:
            return self.converted.html
        if self.is_binary:
            return ""
        _, text = self.decoded
        if self.mime_type == "text/html" or not self.is_html:
            return text
        from chaser_trio.extract.html.xhtml import as_html

        return as_html(text)

    @cached_property
    def selector(self) -> Selector:
        if self.mime_type.endswith(("/xml", "+xml")) and not self.has_tree:
            return Selector(self.decoded[1], type="xml")
        html = self.html
        root = parse_html(self.data if self._is_utf8_of(html) else html.removeprefix("\ufeff"))
        return page_selector(root, self.origin)

    @property
    def origin(self) -> Origin:
        encoding = "utf-8" if self.is_binary else self.decoded[0]
        return Origin(
            self.url, encoding, self.headers, self._fetched_at, self.left_out, self.misses
        )

    def _is_utf8_of(self, html: str) -> bool:
        """Then the parser can have the body as it is. Encoding costs a tenth of a parse."""
        is_decoded = not self.is_binary and self.decoded == ("utf-8", html)
        return is_decoded and "\ufffd" not in html and not self.data.startswith(BOM_UTF8)

    @property
    def root(self) -> LexborNode:
        """The HTML tree, which is empty for any other kind of body."""
        return (element_of(self.selector) if self.has_tree else None) or parse_html("")

    @cached_property
    def main_tree(self) -> Node:
        """The main content, which the page filters and Markdown both read."""
        from chaser_trio.extract.text.prose import main_tree
        from chaser_trio.extract.text.visible import visible_tree

        return visible_tree(self.root) if self.converted else main_tree(self.root)

    def as_markdown(
        self, css: str | None, drop: str | None, *, links: bool, images: bool
    ) -> "WrittenMarkdown":
        """The main content or what `css` selects, less what `drop` does."""
        from chaser_trio.extract.text.markdown import to_markdown
        from chaser_trio.extract.text.prose import main_tree

        unwanted = map(element_of, self.selector.css(drop) if drop else ())
        dropped = {element.mem_id for element in unwanted if element}
        if css is not None:
            trees = list(trees_of(self.selector.css(css), dropped))
        elif self.converted:
            from chaser_trio.extract.documents.converted import write

            if links and images and not dropped:
                return self.converted.written
            return write(self.root, self.resolver.join, dropped, links=links, images=images)
        else:
            trees = [main_tree(self.root, dropped) if dropped else self.main_tree]
        return to_markdown(trees, self.resolver.join, links=links, images=images)

    # Links

    @cached_property
    def link_elements(self) -> LinkElements:
        return LinkElements(self.root)

    @cached_property
    def resolver(self) -> UrlResolver:
        if not self.is_html:
            return UrlResolver(self.url)
        return UrlResolver(self.url, self.decoded[0], self.link_elements.base)

    def link_urls(self, known: PageUrls, *, src: bool, nofollow: bool = True) -> list[str]:
        """The distinct URLs without fragments. `known` may have met some on other pages."""
        if not self.has_tree:
            return []
        references = self.link_elements.written(src=src, nofollow=nofollow)
        return known.resolve(references, self.resolver.web_url, self.resolver.encoding)

    # Directives

    def forbids_following(self, agent: str) -> bool:
        """Whether the headers or the page say `nofollow`. `agent` is in lower case."""
        for value in self.headers.get_list("x-robots-tag"):
            if directives.header_forbids_following(value, agent):
                return True
        return self.is_html and directives.meta_forbids_following(self.link_elements.metas, agent)

    def refresh_url(self) -> str | None:
        """The first target of an immediate refresh that is another page."""
        for target, resolver in self._refreshes():
            url = resolver.web_url(target)
            if url and urls.without_fragment(url) != urls.without_fragment(self.url):
                return url
        return None

    def _refreshes(self) -> Iterator[tuple[str, UrlResolver]]:
        for value in self.headers.get_list("refresh"):
            text = value.encode("latin-1", "replace").decode(errors="replace")
            if target := directives.immediate_target(text):
                yield target, UrlResolver(self.url)
        if directives.may_refresh(self.data):
            # The frontier asks, so it must not build the tree of a page that goes on to a parser.
            start = ParsedBody(self.url, self.headers, self.data[: 2 * directives.REFRESH_BYTES])
            if directives.immediate_targets(start.root):
                for target in directives.immediate_targets(self.root):
                    yield target, self.resolver
