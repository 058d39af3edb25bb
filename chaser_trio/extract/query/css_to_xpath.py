"""CSS as XPath, such that a selector means the same whichever of the two engines answers it.

cssselect knows less CSS than Lexbor. On HTML, what Lexbor knows is handed back to it, through the
XPath function `matches-css`.
"""

import re
from typing import TYPE_CHECKING

import cssselect
from cssselect import SelectorError as TranslationError

from chaser_trio.extract.query.css_syntax import (
    after_bracket,
    is_native,
    split_at_commas,
    without_literals,
)

if TYPE_CHECKING:
    from cssselect.parser import Function
    from cssselect.xpath import XPathExpr

__all__ = ["TranslationError", "translate"]

_TEST = re.compile(r":[\w-]++(\()?|\[[^\]]*+\]")


class _XmlTranslator(cssselect.GenericTranslator):
    def xpath_direct_adjacent_combinator(
        self, left: "XPathExpr", right: "XPathExpr"
    ) -> "XPathExpr":
        """libxml2 stops at the first sibling only if the predicate is a bare `[1]`."""
        return left.join("/following-sibling::*[1]/self::", right)


class _HtmlTranslator(_XmlTranslator, cssselect.HTMLTranslator):
    def xpath_native_function(self, xpath: "XPathExpr", function: "Function") -> "XPathExpr":
        css = bytes.fromhex(function.arguments[0].value or "").decode()
        return xpath.add_condition(f"matches-css({self.xpath_literal(css)})")


def translate(css: str, *, html: bool) -> str:
    """Raises `TranslationError` if the selector is malformed."""
    translator = _HtmlTranslator() if html else _XmlTranslator()
    return translator.css_to_xpath(_simplified(css, html))


def _simplified(css: str, html: bool) -> str:
    """Wrap Lexbor's tests as `:native("hex")`, and spell `:not(a, b)` as `:not(a):not(b)`."""
    blanked, parts, done = without_literals(css), [], 0
    while found := _TEST.search(blanked, done):
        end = after_bracket(blanked, found.end()) if found[1] else found.end()
        test = css[found.start() : end]
        if found[0].lower() == ":native(":
            raise TranslationError("The pseudo-class :native() is unknown")
        if html and is_native(test):
            test = f':native("{test.encode().hex()}")'
        elif found[1] and found[0].lower() != ":contains(":
            inner = _simplified(css[found.end() : end - 1], html)
            members = split_at_commas(inner) if found[0].lower() == ":not(" else [inner]
            test = "".join(f"{found[0]}{member.strip()})" for member in members)
        parts += [css[done : found.start()], test]
        done = end
    return "".join([*parts, css[done:]])
