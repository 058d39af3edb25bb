"""Every public class, function, method and property says what it is for."""

import ast
import inspect
import re
import textwrap
from collections import Counter

import chaser_trio
from chaser_trio import metrics, testing
from tests.support.machine import ROOT

PUBLIC = [
    getattr(module, name) for module in (chaser_trio, metrics, testing) for name in module.__all__
]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("chaser_trio")


def undocumented(thing):
    """Read from the source, since `__doc__` may be inherited or made up by a decorator."""
    for each in filter(is_ours, getattr(thing, "__mro__", [thing])):
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(each))).body
        if not ast.get_docstring(definition):
            yield each.__name__
        if inspect.isclass(each):
            methods = [node for node in definition.body if hasattr(node, "returns")]
            names = {node.name for node in methods if not node.name.startswith("_")}
            names -= {node.name for node in methods if ast.get_docstring(node)}  # or an overload
            yield from (f"{each.__name__}.{name}" for name in names)


def test_nothing_public_lacks_a_docstring():
    defined = [thing for thing in PUBLIC if inspect.isclass(thing) or inspect.isfunction(thing)]
    assert sorted({name for thing in defined for name in undocumented(thing)}) == []


def test_a_class_name_has_one_meaning():
    files = [*(ROOT / "actors").rglob("*.py"), *(ROOT / "chaser_trio").rglob("*.py")]
    names = Counter(
        name
        for path in {each.resolve() for each in files}
        for name in re.findall(r"^class ([A-Z]\w*)", path.read_text(), re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []
