"""Formulas, superscripts and subscripts on one line, so that no number changes its value."""

import re

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze

_CURRENCY = "[$€£¥₹₽₩₺₪¢]"
_AMOUNT = re.compile(rf"({_CURRENCY} ?)?(\d[\d.,]*)\Z")
_CENTS = re.compile(rf"\d\d( ?{_CURRENCY})?")
_UNIT_AFTER = re.compile(rf"\s?{_CURRENCY}(?!\s?\d)")
_ONE_TERM = re.compile(r"[-−–+]?(?:\d+(?:\.\d+)?|[^\W\d]+)")
_ORDINAL = re.compile(r"st|nd|rd|th|e|er|re|ème|[oaº]|TM|SM")
_TEX_DELIMITERS = re.compile(r"\\\((.*)\\\)|\\\[(.*)\\\]")
_TEX = 'annotation[encoding*="tex" i]'
_LAYOUTS = {
    "mfrac": "{}/{}",
    "mover": "{}^{}",
    "mroot": "{}^(1/{})",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "msup": "{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
}
_MAX_FORMULA_DEPTH = 40


def superscript(text: str, before: str, after: str) -> str:
    """`10^6`, but `$19.99`, `1st`, `3 1/2` and `[1]`. The other arguments are the text around."""
    amount = _AMOUNT.search(before)
    is_mark = text.startswith("[") or not any(map(str.isalnum, text))
    if is_mark or (amount and amount[1] and text[0] in ".,"):
        return text
    if _ORDINAL.fullmatch(text) and (before[-1:].isdigit() or text.isupper()):
        return text
    if text.isdecimal() and after[:1] in ("/", "⁄") and not before[-1:].isalpha():
        return f" {text}" if before[-1:].isdigit() else text
    cents = _CENTS.fullmatch(text)
    if amount and cents and (amount[1] or cents[1] or _UNIT_AFTER.match(after)):
        if amount[2][-1] in ".,":
            return text
        if not re.search(r"[.,]\d\d?\Z", amount[2]):  # or else it has its cents
            return ("," if "." in amount[2] else ".") + text
    return "^" + _grouped(text, after)


def subscript(text: str, before: str, after: str) -> str:
    """`H2O`, but `101_2` and `log_(2)8`."""
    joins = before[-1:].isdigit() or (after[:1].isdigit() and text[-1:].isdigit())
    return "_" + _grouped(text, after) if joins and any(map(str.isalnum, text)) else text


def formula(math: LexborNode) -> str:
    """MathML as its TeX source between dollar signs, or without one as plain notation."""
    annotation = math.css_first(_TEX)
    if source := (annotation.text() if annotation else math.attrs.sget("alttext")).strip():
        return tex(source, display=math.attrs.sget("display") == "block")
    return squeeze(_linear(math, 0))


def delimited_tex(text: str) -> str | None:
    r"""The formula in `\(...\)` or `\[...\]`, as a page leaves it for MathJax."""
    match = _TEX_DELIMITERS.fullmatch(squeeze(text))
    return match and tex(match[1] or match[2] or "", display=match[1] is None)


def tex(source: str, *, display: bool) -> str:
    """TeX between dollar signs."""
    sign = "$$" if display else "$"
    return f"{sign}{squeeze(source)}{sign}"


def _grouped(text: str, after: str = "") -> str:
    is_whole = _ONE_TERM.fullmatch(text) or re.fullmatch(r"\([^()]*\)", text)
    return text if is_whole and not after[:1].isdigit() else f"({text})"


def _linear(node: LexborNode, depth: int) -> str:
    if node.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    children = [child for child in node.iter() if child.is_element_node]
    if not children or depth > _MAX_FORMULA_DEPTH:
        return node.text(separator=" ").strip()
    parts = [_linear(child, depth + 1) for child in children]
    layout = _LAYOUTS.get(node.tag or "", "")
    if layout.count("{}") == len(parts):
        return layout.format(*(part if len(part) < 2 else _grouped(part) for part in parts))
    separator = {"mtable": "; ", "mtr": ", ", "mfenced": ", "}.get(node.tag or "", "\0")
    row = re.sub(r"(?<=\d)\0+(?=\d)", " ", separator.join(parts)).replace("\0", "")
    return {"msqrt": f"√({row})", "mfenced": f"({row})"}.get(node.tag or "", row)
