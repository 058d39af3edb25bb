"""Whether a page is an empty shell: markup that is waiting for its scripts to fill it.

The less text a page has of its own, the less further evidence it takes. Most pages have plenty, and
cost only a walk through the first paragraphs after their heading.
"""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.text.hidden import UNSEEN_TAGS

FEW_CHARACTERS = 200  # with less, any place that waits to be filled makes a shell
MANY_CHARACTERS = 600  # with more, a page is no shell
LONG_SCRIPT = 400  # characters, beyond which a script is taken to do something

_MENUS = frozenset({"aside", "footer", "header", "nav", "select"})
_DOUBTFUL = _MENUS | UNSEEN_TAGS | {"noscript"}  # the text of any other element counts
_MOUNT_POINTS = (
    "main,[role=main],#app,#root,#main,#content,#__next,#__nuxt,#___gatsby,#svelte,"
    "app-root,[ng-view],[ui-view],[data-reactroot]"
)
_TEMPLATES = "[v-for],[v-cloak],[ng-repeat],[x-for],router-view"
_MAY_BE_GAPS = "table,tbody,ul[id],ol[id],dl[id],:is(main,article,[role=main]) :is(div,section)[id]"
_HEADINGS = "h1,h2,h3,h4,h5,h6"
_LOADING = re.compile(r"\W*(?:loading|please wait)\b(?:.{0,30}(?:\.\.\.|…))?\W*", re.IGNORECASE)
_SERVERS_FORM = "main form[method=post]"  # has little text, and empty places for its errors
_SERVERS_SORTING = "th a[href*='?']"
_SAYS_NONE = re.compile(
    r"(?:^|\s)0 [^\W\d]{3}|^(?:there (?:are|is) )?(?:no \w|nothing )", re.IGNORECASE
)
_CONTAINERS = frozenset({"article", "div", "ol", "p", "section", "span", "table", "tbody", "ul"})
# The lookaheads change no answer. They spare most texts the backtracking.
_FILLER = re.compile(
    r"\W*(?:(?:loading|please wait)\b.{0,30}"
    r"|(?=[^j]*+j).{0,60}\b(?:enable|requires?) javascript\b.{0,60})?"
    r"|(?=[^{]*+\{).*\{\{.*\}\}.*",
    re.IGNORECASE,
)
_SCRIPT_TYPE = re.compile(r"|module|.*(?:java|ecma)script.*|text/babel")
_ACTS = re.compile(
    r"document|location|import|eval|fetch|customElements|HTML|[tT]ext|append|insert|replace|\$"
    r"|[rR]ender|mount|Vue"
)
# A theme's switch only sets the body's attributes.
_USES_BODY = re.compile(r"\.body(?!\.(?:[gs]etAttribute|class|dataset|style))")
# Many a template writes a script's tag, in case the copy of jQuery on another host fails.
_WRITES = re.compile(r"document\.write(?:ln)?\((?!\s*(?:unescape\()?.(?:<|\\x3C|%3C)scr)", re.I)


def active_scripts(root: LexborNode) -> list[LexborNode]:
    """The scripts that may change the page. Data, and a line that sets a variable, cannot."""
    return [script for script in root.css("script") if _is_active(script)]


def is_filler(text: str) -> bool:
    """Whether text only holds a place: nothing, "Loading...", or a template's braces."""
    return len(text) < FEW_CHARACTERS and bool(_FILLER.fullmatch(squeeze(text)))


def is_shell(root: LexborNode) -> bool:
    """Whether the page has scripts, and next to nothing for a reader until they have run."""
    body = root.parser.body
    if body is None or _content_length(_heading_of(body), body) >= MANY_CHARACTERS:
        return False
    if (length := _content_length(body.first_child, body)) >= MANY_CHARACTERS:
        return False
    if not (scripts := active_scripts(root)):
        return False
    if not length or _has_empty_app(body):
        return True
    if length >= FEW_CHARACTERS or body.css_first(_SERVERS_FORM):
        return False
    code = " ".join(script.text() for script in scripts)
    return "document.write" in code or bool(_USES_BODY.search(code)) or any(_placeholders(body))


def is_plainly_waiting(root: LexborNode) -> bool:
    """Whether a shell shows more than an empty box, which any short page of a CMS has too."""
    if (body := root.parser.body) is None:
        return False
    headings = (it for it in _content_of(body).css(_HEADINGS) if not _is_in_menu(it))
    in_headings = sum(_content_length(it.first_child, it) for it in headings)
    if _content_length(body.first_child, body) <= in_headings or _has_empty_app(body):
        return True
    code = " ".join(script.text() for script in active_scripts(root))
    if _WRITES.search(code):
        return True
    return any(_loading_notices(body)) or any(
        _is_unexplained_list(it, body) or _is_named_in(code, it) for it in _placeholders(body)
    )


def count_gaps(root: LexborNode) -> int:
    """The places amid a page's text that a script may be about to fill, such as a bare table."""
    if (body := root.parser.body) is None:
        return 0
    empty = (it for it in body.css(_MAY_BE_GAPS) if _is_gap(it) and not _is_in_menu(it))
    return sum(1 for _ in empty) + sum(1 for _ in _loading_notices(body))


def _has_empty_app(body: LexborNode) -> bool:
    return bool(body.css_first(_TEMPLATES)) or any(map(_is_empty, body.css(_MOUNT_POINTS)))


def _content_of(body: LexborNode) -> LexborNode:
    return body.css_first("main,[role=main]") or body  # around it lie dialogs and overlays


def _placeholders(body: LexborNode) -> Iterator[LexborNode]:
    return filter(_is_placeholder, _content_of(body).css("[id],[class],ul,ol,tbody"))


def _loading_notices(body: LexborNode) -> Iterator[str]:
    content = _content_of(body)
    return filter(_LOADING.fullmatch, map(squeeze, _texts(content.first_child, content)))


def _is_unexplained_list(element: LexborNode, body: LexborNode) -> bool:
    """A server's list with no rows comes with words such as "No results".

    A script's list may too, but then it has an id, by which the script will find it.
    """
    if element.tag not in ("ul", "ol", "tbody"):
        return False
    if element.id or (_table_of(element) or element).id:
        return True
    content = _content_of(body)
    return not any(map(_SAYS_NONE.search, map(squeeze, _texts(content.first_child, content))))


def _table_of(element: LexborNode) -> LexborNode | None:
    return element.parent if element.tag == "tbody" else None


def _is_filled_by_server(element: LexborNode) -> bool:
    """If a table's headings are links that sort it, its rows come with the page, or none exist."""
    table = _table_of(element)
    return table is not None and table.css_first(_SERVERS_SORTING) is not None


def _is_named_in(code: str, element: LexborNode) -> bool:
    return bool(element.id and re.search(rf"[\"'`#]{re.escape(element.id)}[\"'`]", code))


def _is_gap(element: LexborNode) -> bool:
    if element.tag == "table":  # it has only headings
        return element.css_first("tbody td") is None
    return _is_empty(element)


def _is_in_menu(element: LexborNode) -> bool:
    return any(it.tag in _MENUS and not _is_content(it) for it in ancestors_of(element))


def _is_active(script: LexborNode) -> bool:
    if not _SCRIPT_TYPE.fullmatch(script.attrs.sget("type").strip().lower()):
        return False
    code = script.text()
    return "src" in script.attrs or len(code) > LONG_SCRIPT or bool(_ACTS.search(code))


def _heading_of(body: LexborNode) -> LexborNode | None:
    """The first `h1` or, since that may not count, the outermost doubtful element around it."""
    if (heading := body.css_first("h1")) is None:
        return None
    return [heading, *(each for each in ancestors_of(heading) if each.tag in _DOUBTFUL)][-1]


def _content_length(
    start: LexborNode | None, within: LexborNode, most: int = MANY_CHARACTERS
) -> int:
    """Of the text from `start` on, less menus and filler. The count stops at `most`."""
    length = 0
    for text in map(squeeze, _texts(start, within)):
        if len(text) >= FEW_CHARACTERS or not _FILLER.fullmatch(text):
            length += len(text)
            if length >= most:
                break
    return length


def _texts(start: LexborNode | None, within: LexborNode) -> Iterator[str]:
    """`traverse` is the quickest walk, but cannot skip: it is begun again after each menu."""
    while start is not None:
        for node in start.traverse(include_text=True, skip_empty=True):
            if text := node.text_content:
                yield text
            elif node.tag in _DOUBTFUL and not _is_content(node):
                start = node
                break
        start = _after(start, within)


def _after(node: LexborNode | None, within: LexborNode) -> LexborNode | None:
    """The next node that is not inside this one."""
    while node is not None and node.mem_id != within.mem_id:
        if (sibling := node.next) is not None:
            return sibling
        node = node.parent
    return None


def _is_content(element: LexborNode) -> bool:
    tag = element.tag
    if tag == "noscript":  # a long one is the page for crawlers, and a short one a plea
        return len(element.text(strip=True)) >= MANY_CHARACTERS
    if tag in _MENUS:  # one that was never closed holds the rest of the page
        return element.css_first("main,article") is not None
    return tag not in UNSEEN_TAGS


def _is_empty(element: LexborNode) -> bool:
    has_text = _content_length(element.first_child, element, 1)
    return not has_text and element.css_first("img,input,video,iframe") is None


def _is_placeholder(element: LexborNode) -> bool:
    tag = element.tag or ""
    if tag not in _CONTAINERS and "-" not in tag:
        return False
    is_icon = tag == "span" and not element.id
    if is_icon or not _is_empty(element):
        return False
    return not (
        _belongs_to_menu(element) or _is_for_messages(element) or _is_filled_by_server(element)
    )


def _is_for_messages(element: LexborNode) -> bool:
    """Such a place is empty until there is something to say, as that a form has been saved."""
    around = (it for it in (element, *ancestors_of(element)) if it.is_element_node)
    return any(it.attrs.sget("role") in ("status", "alert") for it in around)


def _belongs_to_menu(element: LexborNode) -> bool:
    """A menu's text does not count, so its wrappers and its own parts would look empty.

    On a page that lacks even its headline, that is said only of a `nav`.
    """
    if element.css_first("nav") or any(it.tag == "nav" for it in ancestors_of(element)):
        return True
    return _is_in_menu(element) and element.parser.css_first("h1") is not None
