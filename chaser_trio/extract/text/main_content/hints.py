"""What a page says about itself that bears on the choice of its content."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.metadata import meta_tags

_MANUAL_GENERATORS = re.compile(
    "antora|asciidoc|docbook|docfx|docusaurus|docutils|doxygen|gitbook|gtk-doc|javadoc|mkdocs|"
    "pandoc|rustdoc|sphinx|starlight|texi|vitepress|vuepress|zensical",
    re.IGNORECASE,
)
_MANUAL_URL = re.compile(r"//docs\.|/(?:docs|documentation|manual)/")
_SCHEMA_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w+)"')
_ARTICLES = {"article", "newsarticle", "blogposting"}
_PRODUCTS = {"product", "product.group", "offer"}
_THREADS = {"discussionforumposting", "qapage"}
_THREAD_MARKUP = "[itemtype$=QAPage],[itemtype$=DiscussionForumPosting],#bbpress-forums"
_FEW_SCRIPTS = 15


class Hints(NamedTuple):
    """What kind of page it is, by its Open Graph tags, its JSON-LD and its generator."""

    title: str
    description: str
    is_article: bool
    is_product: bool
    is_thread: bool
    is_blog: bool
    is_manual: bool
    is_plain: bool
    """A manual's page, or one with few scripts and no Open Graph: a document, that is, and not a
    shop's or a publisher's page, whose template mixes its own matter with the content."""


def body_classes(root: LexborNode) -> list[str]:
    """Those by which WordPress tells the kind of a page."""
    return root.parser.body.attrs.sget("class").lower().split() if root.parser.body else []


def hints_of(root: LexborNode) -> Hints:
    """Of the page whose `html` element this is."""
    tags, title, scripts = meta_tags(root), root.css_first("title"), root.parser.tags("script")
    data = (script.text() for script in scripts if "ld+json" in script.attrs.sget("type"))
    types = set(map(str.lower, [tags.get("og:type", ""), *_SCHEMA_TYPE.findall("".join(data))]))
    is_manual = bool(_MANUAL_GENERATORS.search(tags.get("generator", "")))
    is_manual |= bool(_MANUAL_URL.search(tags.get("og:url", "")))
    is_bare = len(scripts) <= _FEW_SCRIPTS and not any(name.startswith("og:") for name in tags)
    return Hints(
        title=squeeze(title.text()) if title else "",
        description=tags.get("og:description") or tags.get("description", ""),
        is_article=bool(types & _ARTICLES) and not types & _THREADS,
        is_product=bool(types & _PRODUCTS),
        is_thread=bool(types & _THREADS or root.css_first(_THREAD_MARKUP)),
        is_blog="single-post" in body_classes(root),
        is_manual=is_manual,
        is_plain=is_manual or is_bare,
    )
