"""Code listings: their lines without line numbers, and their language."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import ancestors_of, squeeze
from chaser_trio.extract.text.code_layout import Listing, is_preformatted, numbered_lines
from chaser_trio.extract.text.nodes import BLOCKS, Attributes

Hides = Callable[[LexborNode, str, Attributes], bool]

_NUMBERS_CLASS = re.compile(
    r"(?<![\w-])(?:linenos?|linenodiv|lnt?|gutter|line-?num(?:ber)?|line-numbers-rows|"
    r"[\w-]*-line-number|ttc)(?![\w-])",
    re.IGNORECASE,
)
_GUTTER_CLASS = re.compile(r"gutter|line|num|ln", re.IGNORECASE)
_CODE_CLASS = re.compile(r"code|content|line|ln|source", re.IGNORECASE)
_LINE_CLASS = re.compile(r"(?<![\w-])(?:token-|code-)?line(?![\w-])")
_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:language-|lang-|highlight-(?:source-|text-)?|brush:\s*|src-|sourceCode\s+"
    r"(?:numberSource\s+)?|syntaxhighlighter\s+|hljs\s+(?!lang))([\w+#.-]+)"
)
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}")
_NO_LANGUAGE = frozenset({"none", "nohighlight", "undefined", "plain", "plaintext", "auto"})
# Names that highlighters use as a class by themselves, or after a prefix of their own.
_BARE_LANGUAGES = frozenset({
    "bash", "c", "cpp", "csharp", "css", "go", "haskell", "html", "java", "javascript", "js",
    "json", "jsx", "perl", "php", "python", "ruby", "rust", "sh", "shell", "sql", "toml",
    "tsx", "typescript", "xml", "yaml",
})  # fmt: skip
_WRAPPERS = 4


def listing_of(element: LexborNode, tag: str, attrs: Attributes) -> Listing | None:
    """The elements that hold the code, if this one is a listing."""
    if tag == "pre" or tag == "code":
        for wrapper in islice(_sole_children(element), _WRAPPERS):
            if listing := numbered_lines(wrapper, is_code=True):
                return listing
    elif tag in ("div", "ol", "ul"):
        if listing := numbered_lines(element, is_code=False):
            return listing
        if is_preformatted(element, attrs):
            return Listing([element])
        if attrs.get("class") != "fragment":
            return None
    parts = _marked_as_code(element, tag, attrs)
    return Listing(parts) if parts else None


def _sole_children(element: LexborNode) -> Iterator[LexborNode]:
    """The element, and then each within it that has all its text."""
    while True:
        yield element
        filled = (each for each in element.iter(include_text=True) if not each.is_empty_text_node)
        inside = list(islice((each for each in filled if each.tag != "button"), 2))
        if len(inside) != 1 or not inside[0].is_element_node:
            return
        element = inside[0]


def _marked_as_code(element: LexborNode, tag: str, attrs: Attributes) -> list[LexborNode]:
    if tag == "table":
        return _beside_line_numbers(element)
    if tag == "code":  # with no `pre` around it, a style sheet or `br` makes its lines
        inside = list(islice(element.traverse(include_text=True), 20)) if _is_alone(element) else []
        has_lines = any(each.tag == "br" for each in inside) or (
            attrs.get("class") and any("\n" in (each.text_content or "").strip() for each in inside)
        )
        return [element] if has_lines and element.css_first("pre") is None else []
    is_doxygen = tag == "div" and any(e.attrs.sget("class") == "line" for e in element.iter())
    return [element] if is_doxygen or tag in ("pre", "listing", "xmp") else []


def title_of(listing: LexborNode) -> str:
    """The file name over a table of numbered lines, or else empty."""
    first = next(_rows(listing), None) if listing.tag == "table" else None
    return squeeze(first.text()) if first and _is_title(first) else ""


def code_of(listing: Listing, hides: Hides) -> str:
    """The text of the parts, each starting on a new line, with its indents."""

    def is_left_out(element: LexborNode, tag: str, attrs: Attributes) -> bool:
        return element.mem_id in listing.numbers or hides(element, tag, attrs)

    lines = (_lines(part, is_left_out).removesuffix("\n") for part in listing.parts)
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
    names = (re.sub(r".*-(?=\w{3})", "", name[:50]) for name in classes)
    return next((name for name in names if name in _BARE_LANGUAGES), "")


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


def _is_alone(element: LexborNode) -> bool:
    return all(each is None or each.is_empty_text_node for each in (element.prev, element.next))


def _rows(table: LexborNode) -> Iterator[LexborNode]:
    return (row for group in table.iter() for row in group.iter() if row.tag == "tr")


def _is_title(row: LexborNode) -> bool:
    return [cell.tag for cell in islice(row.iter(), 2)] == ["th"]


def _beside_line_numbers(table: LexborNode) -> list[LexborNode]:
    """The code cells of a table of two columns, the first of which only counts lines."""
    cells: list[LexborNode] = []
    counts: list[list[int]] = []
    is_plainly_code = False
    for place, row in enumerate(_rows(table)):
        if not place and _is_title(row):
            continue
        pair = list(islice(row.iter(), 3))
        if len(pair) != 2 or pair[1].tag != "td":
            return []
        gutter, code = pair
        numbers = gutter.text(separator=" ").split()
        is_named = bool(_GUTTER_CLASS.search(gutter.attrs.sget("class")))
        is_named &= bool(_CODE_CLASS.search(code.attrs.sget("class")))
        tags = {each.tag for each in islice(code.traverse(), 5)}
        if not (is_named or (numbers and tags & {"pre", "code"})):
            return []
        if not all(number.isdecimal() and len(number) < 9 for number in numbers):
            return []
        is_indented = code.text().startswith(("  ", "\t", "\xa0"))
        is_plainly_code |= is_named or is_indented or "pre" in tags or len(numbers) > 1
        cells.append(code)
        counts.append([int(number) for number in numbers])
    is_counting = all(a[-1] + 1 == b[0] for a, b in pairwise(counts) if a and b)
    return cells if is_plainly_code and is_counting else []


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
    texts = (each.text_content or "" for each in islice(node.traverse(include_text=True), 10))
    return classes == "ttc" or not "".join(texts).strip("0123456789.:| \n\t\xa0")
