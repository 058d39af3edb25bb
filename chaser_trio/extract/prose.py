"""The words of an element, as a reader sees them."""

from selectolax.lexbor import LexborNode

from chaser_trio.extract.tree import squeeze

_UNSEEN = "script,style,noscript,template,iframe,noembed,noframes"
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dl,dt,fieldset,figcaption,figure,"
    "footer,form,h1,h2,h3,h4,h5,h6,header,hr,li,main,nav,ol,option,p,pre,section,summary,table,td,"
    "th,tr,ul"
)
_FURNITURE_NAMES = ("nav", "navbar", "menu", "sidebar", "footer", "breadcrumbs", "cookie-banner")
_FURNITURE = ",".join(
    [
        "nav,aside,footer,dialog,select,[hidden],header:not(main *):not(article *)",
        *(f"[role={role}]" for role in ("navigation", "banner", "contentinfo", "complementary")),
        *(f"#{name},.{name}" for name in _FURNITURE_NAMES),
    ]
)


def text_of(element: LexborNode) -> str:
    """With single spaces, one wherever a line would break, and without scripts and styles."""
    if element.css_first(f"{_BLOCKS},{_UNSEEN}") is None:
        return squeeze(element.text())
    return squeeze(_spaced(element, _UNSEEN).text())


def body_text(root: LexborNode) -> str:
    return text_of(root.parser.body) if root.parser.body else ""


def text_nodes(root: LexborNode) -> str:
    """The body's texts with a space between each two, so that no number runs into the next."""
    if root.parser.body is None:
        return ""
    body = root.parser.body.clone()
    body.strip_tags(_UNSEEN.split(","), recursive=True)
    return body.text(separator=" ")


def main_text(root: LexborNode) -> str:
    """The words of a page without its menus, sidebars and footers, as far as markup names them."""
    main = root.css_first("main:not([hidden]),[role=main]") or root.parser.body
    return squeeze(_spaced(main, f"{_UNSEEN},{_FURNITURE}").text()) if main else ""


def _spaced(element: LexborNode, unwanted: str) -> LexborNode:
    """A copy without the unwanted descendants, and with a space on each side of every block."""
    copy = element.clone()
    for node in reversed(copy.css(unwanted)):
        if node.mem_id != copy.mem_id:
            node.decompose()
    for block in copy.css(_BLOCKS):
        if block.mem_id != copy.mem_id:
            block.insert_before(" ")
            block.insert_after(" ")
    return copy
