"""Where a page's file lies, and what it holds. No I/O."""

import json
import posixpath
import re
from collections.abc import Callable
from pathlib import PurePosixPath
from urllib.parse import quote, unquote, urlsplit

from chaser_trio import urls
from chaser_trio.downloads.names import safe_parts
from chaser_trio.errors import InvalidRequest

MAX_FOLDERS = 10  # of a deeper page, those in the middle are left out

_INDEX = re.compile(r"(?<=/)index\.html?$")
_PAGE_ENDING = re.compile(r"\.(x?html?|md)$", re.IGNORECASE)
# Code is matched only to be passed over.
_LINK = re.compile(
    r"^[ >*+\d.-]*+(?P<fence>`{3,})[^`\n]*\n(?s:.*?)^[ >]*+(?P=fence)$"
    r"|\\.|(?P<ticks>`++)[^\n]*?(?<!`)(?P=ticks)(?!`)"
    r"|\]\((?P<target>https?://(?:\\.|\([^\s()]*\)|[^\s()\\])*+)\)|<(?P<bare>https?://[^\s<>]+)>",
    re.MULTILINE,
)


def key_of(url: str) -> str:
    """What the spellings of a page's URL share, such as `/docs/` and `/docs/index.html`."""
    page = urls.canonical(url)
    route = urls.route_of(url)
    return (page if "?" in page else _INDEX.sub("", page)) + (route and f"#{route}")


def path_for(url: str, home: str | None) -> PurePosixPath:
    """`/a/` is `a/index.md`, and `/a.html` is `a.md`. A host other than `home` has a folder."""
    parts = urlsplit(urls.without_session(url))
    *folders, last = unquote(parts.path + urls.route_of(url).lstrip("!")).split("/")
    stem = _PAGE_ENDING.sub("", last) or "index"
    stem += parts.query and f"-{unquote(parts.query)}"
    names = safe_parts("/".join(folders))
    if len(names) > MAX_FOLDERS:
        del names[MAX_FOLDERS // 2 : -MAX_FOLDERS // 2]
    if parts.netloc != home:
        names[:0] = safe_parts(parts.netloc)
    names = [f"{each}_" if each.lower().endswith(".md") else each for each in names]
    [name] = safe_parts(re.sub(r"[/\\]", "_", stem) + ".md")
    return PurePosixPath(*names, name if name.endswith(".md") else "index.md")


def file_text(
    url: str, title: str, markdown: str, path: str, path_of: Callable[[str], str | None]
) -> str:
    """A link leads to the file that `path_of` has for its key, or else stays as it is."""

    def relinked(link: re.Match[str]) -> str:
        if not (written := link["target"] or link["bare"]):
            return link[0]
        try:
            target = urls.parse(re.sub(r"\\([()\\])", r"\1", written)).href
        except InvalidRequest:
            return link[0]
        if not (found := path_of(key_of(target))):
            return link[0]
        relative = quote(posixpath.relpath(f"/{found}", posixpath.dirname(f"/{path}")))
        anchor = "" if urls.route_of(target) else "".join(written.partition("#")[1:])
        return f"]({relative}{anchor})" if link["target"] else f"[{written}]({relative}{anchor})"

    head = f"---\nurl: {_scalar(url)}\ntitle: {_scalar(title)}\n---\n"
    return f"{head}\n{_LINK.sub(relinked, markdown)}\n"


def _scalar(text: str) -> str:
    """JSON's strings are YAML's too, as long as their characters are printable."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return json.dumps(printable, ensure_ascii=False)
