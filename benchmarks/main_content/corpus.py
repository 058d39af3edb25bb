"""Pages with their right text, split by site into those to train on and those held out.

`mixed` is the `dev` part of Murrough Foley's web-content-extraction-benchmark (CC BY 4.0), and
`articles` is from Scrapinghub's article-extraction-benchmark (MIT). The manuals are Debian's.
"""

import json
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from publicsuffixlist import PublicSuffixList
from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode

from chaser_trio.extract.text.nodes import BLOCKS

DATA = Path(__file__).parents[3] / "shared" / "conformance" / "main-content"
SHARE = Path("/usr/share")

_HELD_OUT_FIFTHS = {"mixed": 1, "articles": 2}
_SUFFIXES = PublicSuffixList()


class Page(NamedTuple):
    group: str
    kind: str
    site: str
    url: str
    html: str
    text: str
    heading: str = ""


class Manual(NamedTuple):
    """`content` selects what its generator wrote for the page, once `furniture` is taken out."""

    package: str
    generator: str
    files: str
    content: str
    furniture: str = ""


_DOCBOOK = "body", ".navheader,.navfooter"
_DOXYGEN = ".headertitle,.contents", ".ttc,.lineno"
TRAINING_MANUALS = [
    Manual("debian-reference-en", "DocBook", "debian-reference/*.en.html", *_DOCBOOK),
    Manual("libglib2.0-doc", "gtk-doc", "gtk-doc/html/gio/*.html", "body", "#top,.footer"),
    Manual(
        "gettext-doc", "texi2html", "doc/gettext/gettext_*.html", "body", "body>table[cellpadding]"
    ),
    Manual(
        "apache2-doc", "its own", "doc/apache2-doc/manual/en/**/*.html", "#page-content", ".toplang"
    ),
    Manual("libjsoncpp-doc", "Doxygen", "doc/libjsoncpp-doc/*.html", *_DOXYGEN),
    Manual("sqlite3-doc", "its own", "doc/sqlite3/*.html", "body", "body>.nosearch:first-of-type"),
    Manual("python-attr-doc", "Sphinx", "doc/python-attr-doc/html/*.html", "[role=main]"),
    Manual("debian-policy", "Sphinx", "doc/debian-policy/policy.html/*.html", "[role=main]"),
    Manual("python-markdown-doc", "MkDocs", "doc/python-markdown-doc/docs/**/*.html", ".body"),
    Manual("cargo-doc", "rustdoc", "doc/cargo/doc/syn/**/*.html", "#main-content"),
]
HELD_OUT_MANUALS = [
    Manual("python3.11-doc", "Sphinx", "doc/python3.11/html/**/*.html", "[role=main]"),
    Manual(
        "python-django-doc", "Sphinx", "doc/python-django-doc/html/[!_]*/**/*.html", "#yui-main"
    ),
    Manual("mkdocs-doc", "MkDocs", "doc/mkdocs/html/**/*.html", "[role=main]"),
    Manual("rust-doc", "mdBook", "doc/rust-doc/html/book/ch*.html", "main"),
    Manual(
        "libcommons-lang3-java-doc",
        "Javadoc",
        "doc/libcommons-lang3-java/api/org/**/*.html",
        "main",
    ),
    Manual("libeigen3-doc", "Doxygen", "doc/libeigen3-dev/html/*.html", *_DOXYGEN),
    Manual("postgresql-doc-15", "DocBook", "doc/postgresql-doc-15/html/*.html", *_DOCBOOK),
    Manual("git-doc", "AsciiDoc", "doc/git-doc/**/*.html", "#header,#content"),
    Manual("nodejs-doc", "its own", "doc/nodejs/api/[!a]*.html", "#apicontent"),
]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def labelled_pages(data: Path, group: str, *, held_out: bool) -> Iterator[Page]:
    """A site is on one side only, also if both sets have pages of it."""
    others = set()
    if held_out:
        other = "articles" if group == "mixed" else "mixed"
        others = {page.site for page in labelled_pages(data, other, held_out=False)}
    with lzma.open(data / f"{group}.jsonl.xz", "rt", encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            host = urlsplit(case["url"]).hostname or case["id"]
            site = _SUFFIXES.privatesuffix(host) or host
            is_held_out = zlib.crc32(site.encode()) % 5 < _HELD_OUT_FIFTHS[group]
            if is_held_out == held_out and site not in others:
                url = case["url"] or "https://unknown.example/"
                yield Page(group, case["kind"], site, url, case["html"], case["text"])


def manual_pages(share: Path, manual: Manual, at_most: int) -> Iterator[Page]:
    """Pages spread evenly over a manual. None, if its package is not installed."""
    paths = [path for path in sorted(share.glob(manual.files)) if path.is_file()]
    for path in paths[:: len(paths) // at_most + 1]:
        html = html_to_unicode(None, path.read_bytes())[1]
        tree = LexborHTMLParser(html)
        unwanted = filter(None, ("script,style,svg,noscript,.headerlink", manual.furniture))
        for node in reversed(tree.css(",".join(unwanted))):
            node.decompose(recursive=False)
        for node in (
            tree.body.css(",".join(BLOCKS - {"body", "html"} | {"br"})) if tree.body else ()
        ):
            node.insert_before(" ")
            node.insert_after(" ")
        parts = tree.css(manual.content)
        if words(text := "\n".join(part.text() for part in parts)):
            heading = parts[0].css_first("h1,h2,h3,.headertitle")
            url = f"https://manual.example/{path.relative_to(share)}"
            yield Page(
                "manuals",
                manual.generator,
                manual.package,
                url,
                html,
                text,
                heading.text() if heading else "",
            )
