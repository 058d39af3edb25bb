"""The words of an element or a page, as a reader sees them."""

from collections.abc import Set

from selectolax.lexbor import LexborNode

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.text.nodes import Node, plain_text
from chaser_trio.extract.text.visible import visible_tree


def text_of(element: LexborNode) -> str:
    """With single spaces, one wherever a line would break, and without what is hidden."""
    child = element.first_child
    if element.tag != "math" and child and child.is_text_node and child.next is None:
        return squeeze(element.text())
    return plain_text(visible_tree(element).children)


def body_text(root: LexborNode) -> str:
    """The `text_of` a page's body."""
    return text_of(root.parser.body) if root.parser.body else ""


def main_tree(root: LexborNode, dropped: Set[int] = frozenset()) -> Node:
    """The visible tree of a page's main content, less the elements with these `mem_id`s."""
    from chaser_trio.extract.text.main_content.choice import main_content

    return main_content(root, dropped)
