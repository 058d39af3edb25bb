"""Annotations may name what is imported only for type checkers. Python 3.14 needs no quotes."""

import subprocess
import sys
from decimal import Decimal
from types import ModuleType

import pytest

from chaser_trio import Response
from chaser_trio.actors.parser.processes.pickling import Codec
from chaser_trio.api.catalog import _check_arguments
from chaser_trio.cli.arguments.loading import new_trapper
from chaser_trio.items import storable
from tests.support.cli import environment

SOURCE = """
import dataclasses, functools, threading
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import attrs
from chaser_trio import Engine, Item, ItemLoader, Trapper

if TYPE_CHECKING:
    import pathlib
    from collections.abc import Iterator
    from fractions import Fraction
    from chaser_trio import Response

LOCK = threading.Lock()  # it cannot be pickled, and nothing uses it

@dataclasses.dataclass
class Plain:
    price: Decimal
    tags: list[Fraction]
    file: pathlib.Path | None = None

@attrs.define
class Slotted:
    price: Decimal
    tags: list[Fraction]
    share: Fraction | None = None

class Model(Item):
    price: Decimal
    tags: list[str]

class Pair(NamedTuple):
    share: Fraction

class Row(TypedDict):
    share: Fraction

@functools.cache
def tag(share: Fraction) -> Fraction:
    return share

class Shop(Trapper):
    start_urls = ["https://a.example/"]
    share: Fraction

    def __init__(self, share: Fraction = "a"):
        super().__init__(share=share)

    def parse(self, response: Response, *, price: Fraction = "1.50") -> Iterator[Plain]:
        for kind in (Plain, Slotted, Model):
            loader = ItemLoader(kind).add_value("price", price)
            yield loader.add_value("tags", [tag(Pair(**Row(share=self.share)).share), "b"]).load()
"""
SCRIPT = """
from chaser_trio.testing import FakeWeb
items = Engine(transport=FakeWeb({"https://a.example/": "hi"}), processes=2).run_sync(Shop())
print([type(item) for item in items] == [Plain, Slotted, Model], [item.price for item in items])
"""
LAZY = pytest.param(
    SOURCE, id="lazy", marks=pytest.mark.skipif(sys.version_info < (3, 14), reason="needs 3.14")
)
QUOTED = pytest.param("from __future__ import annotations" + SOURCE, id="quoted")

pytestmark = pytest.mark.parametrize("source", [LAZY, QUOTED])


@pytest.fixture
def script(source, monkeypatch):
    module = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", module)
    exec(source, vars(module))
    return module


def items_of(trapper):
    return list(trapper.parse(Response(url="https://a.example/")))


def test_the_other_fields_of_a_record_keep_their_types(script):
    items = items_of(script.Shop())
    assert [(item.price, item.tags) for item in items] == [(Decimal("1.50"), ["a", "b"])] * 3
    assert storable.decode(storable.encode(items)) == items


def test_a_trapper_is_sent_by_value(script):
    _, data, _ = Codec.first_dumps(script.Shop("c"), {})
    _, trapper = Codec.first_loads(data)
    assert [item.tags for item in items_of(trapper)] == [["c", "b"]] * 3


def test_a_trapper_takes_arguments(script, monkeypatch):
    monkeypatch.setattr("chaser_trio.cli.arguments.loading.load_trapper", lambda _: script.Shop)
    assert new_trapper("shop.py", ["share=d"]).share == "d"
    _check_arguments(script.Shop, {"share": "d"})


@pytest.mark.slow
def test_a_script_runs_in_parser_processes(source, tmp_path):
    (tmp_path / "shop.py").write_text(source + SCRIPT)
    command = [sys.executable, "shop.py"]
    ran = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert ran.stdout == f"True {[Decimal('1.50')] * 3}\n", ran.stderr
