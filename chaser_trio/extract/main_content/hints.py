"""What a page says about itself that bears on the choice of its content."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from chaser_trio.extract.page import meta_tags
from chaser_trio.extract.tree import squeeze

_MANUAL_GENERATORS = re.compile(
    "antora|asciidoc|docbook|docfx|docusaurus|docutils|doxygen|gitbook|gtk-doc|javadoc|mkdocs|"
    "pandoc|rustdoc|sphinx|starlight|texi|vitepress|vuepress|zensical",
    re.IGNORECASE,
)
_SCHEMA_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w+)"')
_FEW_SCRIPTS = 15


class Hints(NamedTuple):
    """`types` are those of Open Graph and JSON-LD, in lower case.

    `is_plain` tells a document from a page of a shop or a publisher, whose template mixes its own
    matter with the content. It is from a generator of manuals, or has few scripts and no Open
    Graph.
    """

    title: str
    description: str
    types: frozenset[str]
    is_plain: bool


def hints_of(root: LexborNode) -> Hints:
    """Of the page whose `html` element this is."""
    tags, title, scripts = meta_tags(root), root.css_first("title"), root.parser.tags("script")
    data = (script.text() for script in scripts if "ld+json" in script.attrs.sget("type"))
    types = [tags.get("og:type", ""), *_SCHEMA_TYPE.findall("".join(data))]
    is_bare = len(scripts) <= _FEW_SCRIPTS and not any(name.startswith("og:") for name in tags)
    return Hints(
        title=squeeze(title.text()) if title else "",
        description=tags.get("og:description") or tags.get("description", ""),
        types=frozenset(map(str.lower, types)),
        is_plain=is_bare or bool(_MANUAL_GENERATORS.search(tags.get("generator", ""))),
    )
