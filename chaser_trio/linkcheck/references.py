"""What a page or a style sheet points to, as a link check needs it: also where that is no URL."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

import tinycss2
from tinycss2 import ast

from chaser_trio import urls
from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.response import Response

# `link` elements that name a service to post to, or a vocabulary. Neither need answer a GET.
_NOT_DOCUMENTS = {"pingback", "webmention", "hub", "profile", "edituri", "openid.server"}
_MAY_HOLD_URLS = re.compile(r"url\(|@import|image-set\(", re.IGNORECASE)
_TAKE_URLS_AS_STRINGS = ("url", "image-set", "-webkit-image-set")
_LOAD_NOTHING = ("namespace", "supports", "document", "-moz-document")  # before their blocks
_LOCAL_FILE = re.compile(r"(file|[a-z]):")
_HOST_AND_PORT = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+):\d+(/|$)")


class Reference(NamedTuple):
    """A link to an http(s) URL or, with a `fault`, one that no browser can open."""

    url: str  # without its fragment; with a fault, as it is written
    fragment: str = ""
    text: str = ""
    fault: str | None = None


def in_page(page: Response) -> Iterator[Reference]:
    """Those of its elements, of its `style` elements and of its `style` attributes."""
    has_scripts = bool(page.css("script"))
    for link in page.all_links:
        relations = link.attrs.get("rel", "").lower().split() if link.tag == "link" else ()
        if _NOT_DOCUMENTS.isdisjoint(relations):
            url, _, fragment = link.url.partition("#")
            may_be_added = link.tag == "use" and has_scripts  # as a sprite of icons often is
            yield Reference(url, "" if may_be_added else fragment, link.text)
    resolver = page._parsed.resolver
    for node, written in page._parsed.link_elements.references(src=True):
        if fault := _fault(written, resolver):
            yield _faulty(written, fault, squeeze(node.text()) if node.tag == "a" else "")
    for css in page.css("style::text").getall() + page.css("[style]::attr(style)").getall():
        yield from in_css(css, resolver)


def in_css(css: str, resolver: UrlResolver) -> Iterator[Reference]:
    """What a style sheet loads. A fragment there names no anchor of a page."""
    for written in _css_urls(css) if _MAY_HOLD_URLS.search(css) else ():
        if not (location := urls.without_fragment(written).strip()):
            continue
        if fault := _fault(location, resolver):
            yield _faulty(location, fault, "")
        elif url := resolver.web_url(location):
            yield Reference(url)


def anchors(page: Response) -> list[str]:
    """The names that a fragment may have."""
    names = page.css("[id]::attr(id)").getall() + page.css("a::attr(name)").getall()
    # GitHub and its like prefix the anchors in users' text, and undo that with a script.
    names += [name.removeprefix("user-content-") for name in names]
    return list({unquote(name): None for name in names})


def _faulty(written: str, fault: str, text: str) -> Reference:
    return Reference(urls.without_password(written.strip()), text=text, fault=fault)


def _fault(written: str, resolver: UrlResolver) -> str | None:
    """Any scheme may belong to an app, so only those that are surely mistakes count."""
    if (url := resolver.join(written)) is None:
        return None if written.strip().lower().startswith("javascript:") else "invalid URL"
    if _LOCAL_FILE.match(url):
        return "local file"
    if _HOST_AND_PORT.match(url):
        return "missing scheme"
    return "misspelt scheme" if _is_misspelt(url.partition(":")[0]) else None


@lru_cache(maxsize=64)
def _is_misspelt(scheme: str) -> bool:
    is_real = scheme in ("http", "https", "mailto", "tftp")
    return not is_real and bool(get_close_matches(scheme, ("http", "https", "mailto"), cutoff=0.75))


def _css_urls(css: str) -> Iterator[str]:
    blocks = [("", tinycss2.parse_component_value_list(css, skip_comments=True))]
    while blocks:
        function, tokens = blocks.pop()
        at_rule, previous = "", None
        for token in (each for each in tokens if each.type != "whitespace"):
            if isinstance(token, ast.AtKeywordToken):
                at_rule = token.lower_value
            elif isinstance(token, ast.CurlyBracketsBlock):
                at_rule = ""
                blocks.append(("", token.content))
            elif token == ";":
                at_rule = ""
            elif at_rule in _LOAD_NOTHING:
                continue
            elif isinstance(token, ast.FunctionBlock):
                blocks.append((token.lower_name, token.arguments))
            elif isinstance(token, ast.URLToken):
                yield token.value
            elif isinstance(token, ast.StringToken):
                is_imported = at_rule == "import" and isinstance(previous, ast.AtKeywordToken)
                if is_imported or function in _TAKE_URLS_AS_STRINGS:
                    yield token.value
            previous = token
