"""A shop in memory that tests edit between passes."""

from chaser_trio import Changes, Engine, Trapper
from chaser_trio.passes.ledger import passes_of
from chaser_trio.state.reader import open_reader
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.sites import A

BROKEN = FakePage(status=500)


def page(*links, **prices):
    """Links to other pages, and an item for each price."""
    anchors = "".join(f'<a href="/{link}"></a>' for link in links)
    return anchors + "".join(f"<li id='{sku}'>{price}</li>" for sku, price in prices.items())


class Shop(Trapper):
    """Pages whose names start with "p" have a callback of their own."""

    start_urls = [f"{A}/"]

    def parse(self, response):
        for card in response.css("li"):
            yield {"sku": card.attrib["id"], "price": card.text() or None}
        for link in response.css("a::attr(href)").getall():
            yield response.follow(link, callback="product" if link[1:2] == "p" else "parse")

    def product(self, response):
        return self.parse(response)


class Days:
    """Runs over one state. `pages` has what the site answers, by path."""

    def __init__(self, folder):
        self.state, self.pages = folder / "shop.state", {}

    async def run(self, edits=(), *, trapper=None, **options):
        self.pages.update(edits)
        self.web = FakeWeb({f"{A}/{path}": answer for path, answer in self.pages.items()})
        options = {"pipeline": [Changes("sku")], "recrawl": True, "max_retries": 0} | options
        self.engine = Engine(transport=self.web, frontier_db=self.state, **options)
        return await self.engine.run(trapper or Shop())

    async def changes(self, edits=(), **options):
        rows = await self.run(edits, **options)
        return sorted(f"{row['_change']} {row['sku']}" for row in rows)

    async def passes(self):
        async with open_reader(str(self.state), None) as reader:
            return await passes_of(reader)
