"""Code listings: their lines without line numbers, and their language."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from chaser_trio.extract.reading.nodes import BLOCKS, Attributes
from chaser_trio.extract.tree import ancestors_of

Hides = Callable[[LexborNode, str, Attributes], bool]

_NUMBERS_CLASS = re.compile(
    r"(?<![\w-])(?:linenos?|linenodiv|lnt?|gutter|line-?num(?:ber)?|line-numbers-rows|"
    r"[\w-]*-line-number|ttc)(?![\w-])",
    re.IGNORECASE,
)
_LISTING_CLASS = re.compile(r"code|highlight|hljs|gutter|line-?n[ou]|blob|syntax", re.IGNORECASE)
_LINE_CLASS = re.compile(r"(?<![\w-])(?:token-|code-)?line(?![\w-])")
_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-|text-)?|brush:\s*|src-|sourceCode\s+"
    r"(?:numberSource\s+)?|syntaxhighlighter\s+|hljs\s+(?!lang))([\w+#.-]+)"
)
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_NO_LANGUAGE = frozenset({"none", "nohighlight", "undefined", "plain", "plaintext", "auto"})
# Names that highlighters use as a class with no prefix.
_BARE_LANGUAGES = frozenset({
    "bash", "c", "cpp", "csharp", "css", "go", "haskell", "html", "java", "javascript", "js",
    "json", "perl", "php", "python", "ruby", "rust", "sh", "shell", "sql", "toml", "xml", "yaml",
})  # fmt: skip
_WRAPPERS = 4


def listing_of(element: LexborNode, tag: str, attrs: Attributes) -> list[LexborNode]:
    """The elements that hold the code, if this one is a listing."""
    if tag == "table":
        return _beside_line_numbers(element)
    if tag == "div":  # Doxygen
        is_listing = attrs["class"] == "fragment" and element.css_first("div.line") is not None
        return [element] if is_listing else []
    return [element]


def code_of(parts: Iterable[LexborNode], hides: Hides) -> str:
    """The text of the parts, each starting on a new line, with its indents."""
    lines = (_lines(part, hides).removesuffix("\n") for part in parts)
    code = "\n".join(lines).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    return re.sub(r"\A(?:[ \t]*\n)+", "", code.rstrip())


def language_of(part: LexborNode) -> str:
    """As the code itself, its `pre` or a wrapper close by names it; or else empty."""
    inner = [each for tag in ("code", "pre") if (each := part.css_first(tag))]
    near = [*inner, part]
    in_table = 3 * (part.tag == "td")
    for node in (*near, *islice(_wrappers(part), _WRAPPERS + in_table)):
        name = _declared(node)
        if name == "default":  # Sphinx tries Python, and leaves the code plain if that fails
            return "python" if part.css_first("span[class]") else ""
        if name:
            return "" if name in _NO_LANGUAGE else name
    classes = (name for node in near for name in node.attrs.sget("class").split())
    return next((name for name in classes if name in _BARE_LANGUAGES), "")


def _wrappers(part: LexborNode) -> Iterator[LexborNode]:
    """Further out, `lang-en` names the language of the prose."""
    for node in ancestors_of(part):
        if node.tag not in ("div", "figure", "code", "td", "tr", "tbody", "table"):
            return
        if any(child.tag in ("p", "h1", "h2") for child in islice(node.iter(), 8)):
            return
        yield node


def _declared(node: LexborNode) -> str:
    attrs = node.attrs
    by_class = _LANGUAGE_CLASS.search(attrs.sget("class"))
    name = attrs.sget("data-language") or attrs.sget("data-lang") or (by_class and by_class[1])
    return name.lower() if name and _LANGUAGE.fullmatch(name) else ""


def _beside_line_numbers(table: LexborNode) -> list[LexborNode]:
    """The code cells of a table of two columns, the first of which only counts lines."""
    cells: list[LexborNode] = []
    for row in (row for group in table.iter() if group.tag == "tbody" for row in group.iter()):
        pair = list(islice(row.iter(), 3))
        if len(pair) != 2 or pair[1].tag != "td":
            return []
        numbers, code = pair
        is_named = any(_LISTING_CLASS.search(cell.attrs.sget("class")) for cell in pair)
        inside = islice(code.traverse(), 5)
        if not (is_named or any(each.tag == "pre" for each in inside)):
            return []
        count = "".join(numbers.text().split())
        if not (count.isdecimal() or (is_named and not count)):
            return []
        cells.append(code)
    return [] if any(group.tag == "thead" for group in table.iter()) else cells


def _lines(part: LexborNode, hides: Hides) -> str:
    if part.tag != "pre" and len(inner := part.css("pre")) == 1:
        part = inner[0]  # the white space around it is not code
    text: list[str] = []
    is_open = False  # a line's element has ended, and no line break has followed yet
    waiting = [(part.iter(include_text=True), False)]
    while waiting:
        for node in waiting[-1][0]:
            tag = node.tag or ""
            if tag in ("-text", "br"):
                piece = node.text_content or "\n"
                if is_open and not piece.lstrip(" \t").startswith("\n"):
                    text.append("\n")
                text.append(piece)
                is_open = False
            elif tag not in ("-comment", "button", "script", "style", "svg"):
                attrs = node.attributes
                classes = attrs.get("class") or ""
                if _is_line_number(node, classes) or hides(node, tag, attrs):
                    continue
                is_line = tag in BLOCKS or ("line" in classes and bool(_LINE_CLASS.search(classes)))
                if is_line and is_open:
                    text.append("\n")
                    is_open = False
                waiting.append((node.iter(include_text=True), is_line))
                break
        else:
            if waiting.pop()[1]:
                is_open = not (text and text[-1].endswith("\n"))
    return "".join(text)


def _is_line_number(node: LexborNode, classes: str) -> bool:
    """Doxygen's tooltips, of the class `ttc`, go the same way."""
    if len(classes) < 2 or not _NUMBERS_CLASS.search(classes):
        return False
    return classes == "ttc" or not node.text().strip("0123456789.:| \n\t\xa0")
