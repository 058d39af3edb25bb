"""Format 2 kept one of the items that shared a key. The others must not turn up as changes.

The archive holds what `make` wrote with the code of format 2.
"""

import pytest
import trio

from chaser_trio import Changes, CrawlTrapper, Engine
from chaser_trio.testing import FakeWeb
from tests.promises import archives

SHOP = "https://shop.example"
TOOL = "/index.php?title=Mugs&action=history"


def items(response):
    return [{"name": li.attrib["id"], "price": li.text()} for li in response.css("li")]


async def changes(state, cup=1, mug=9, **options):
    pages = {
        "/": f"<a href=/more></a><a href='{TOOL}'></a><li id=Mug>5<li id=Mug>{mug}<li id=Mug>7",
        "/more": f"<li id=Mug>3<li id=Cup>{cup}",
        TOOL: "<li id=Monday>1<li id=Tuesday>2",
    }
    web = FakeWeb({SHOP + path: body for path, body in pages.items()})
    engine = Engine(
        transport=web, frontier_db=state, recrawl=True, pipeline=[Changes("name")], **options
    )
    rows = await engine.run(CrawlTrapper(start_urls=[f"{SHOP}/"], parse_item=items))
    return [(row["_change"], row["price"], row["_previous"]) for row in rows]


def make(folder):
    for name in ("finished", "halfway"):
        assert len(trio.run(changes, folder / name)) == 4
    trio.run(lambda: changes(folder / "halfway", max_pages=1))


@pytest.mark.trio
@pytest.mark.parametrize("name", ["finished", "halfway"])
async def test_the_next_passes_report_only_what_has_happened(name, tmp_path):
    state = archives.unpack("groups-2", tmp_path) / name
    assert await changes(state, cup=2) == [("changed", "2", {"price": "1"})]
    assert await changes(state, cup=2) == []
    assert await changes(state, cup=2, mug=8) == [("changed", "8", {"price": "9"})]
