"""The numbers that a browser shows before the items of an `ol` (HTML Standard, 4.4.5)."""

import re
from collections.abc import Sequence

from chaser_trio.extract.text.nodes import Child, Node

_INTEGER = re.compile(r"\s*([-+]?[0-9]{1,8})")
_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10,
    "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip


def labels_of(ordered: Node) -> dict[Child, str]:
    """The label of each item, such as `7` or `iv`. An empty item takes up a number too."""
    items = [each for each in ordered.elements() if each.source and each.source.tag == "li"]
    step = -1 if "reversed" in ordered.attrs else 1
    number = _integer(ordered, "start", len(items) if step < 0 else 1)
    labels: dict[Child, str] = {}
    for item in items:
        number = _integer(item, "value", number)
        labels[item] = _label(number, item.attrs.get("type") or ordered.attrs.get("type") or "1")
        number += step
    return labels


def counts_up(labels: Sequence[str]) -> bool:
    """Whether they are in digits, and each is one more than the last."""
    is_digits = all(label.isdecimal() for label in labels)
    return is_digits and all(int(each) == int(labels[0]) + n for n, each in enumerate(labels))


def _integer(node: Node, name: str, default: int) -> int:
    match = _INTEGER.match(node.attrs.get(name) or "")
    return int(match[1]) if match else default


def _label(number: int, kind: str) -> str:
    label = ""
    if kind in ("a", "A") and number > 0:
        while number:
            number, letter = divmod(number - 1, 26)
            label = chr(ord("a") + letter) + label
    elif kind in ("i", "I") and 0 < number < 4000:
        for sign, value in _ROMAN.items():
            times, number = divmod(number, value)
            label += sign * times
    return (label.upper() if kind.isupper() else label) or str(number)
