"""A whole crawl meets the practice site's redesign."""

import httpx
import pytest

from chaser_trio import Changes, Engine, Item, Session, SuspectPass, Trapper
from chaser_trio.cli.practice.server import practice_site
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.passes.ledger import passes_of
from chaser_trio.passes.uncached import UncachedPages
from chaser_trio.state.reader import open_reader
from chaser_trio.testing import FakePage, FakeResponse, FakeWeb

pytestmark = pytest.mark.anyio


class Book(Item):
    title: str
    price: float | None


class Books(Trapper):
    session = Session()

    def parse(self, response):
        yield from response.follow_all("article a, a.next", self.book)

    def book(self, response):
        if "/shelf/" in response.url:
            yield from self.parse(response)
        elif "/book/" in response.url:
            yield Book(title=response.css("h1").text(), price=response.css(".price").text())


def run(trapper, state, **options):
    engine = Engine(pipeline=[Changes("title")], frontier_db=state, recrawl=True, **options)
    return engine.run(trapper)


async def mends_after_the_redesign(trapper, shop, state):
    await run(trapper(), state)
    httpx.post(f"{shop}redesign", trust_env=False)
    with pytest.raises(SuspectPass) as raised:
        await run(trapper(), state)
    async with open_reader(str(state), None) as reader:
        mends = (await passes_of(reader))[-1].mends
    assert str(raised.value).splitlines()[1:] == list(map(str, mends))
    return mends


async def test_a_callback_is_told_the_selector_for_its_lost_field(tmp_path):
    with practice_site() as shop:
        mends = await mends_after_the_redesign(
            lambda: Books(start_urls=[shop]), shop, tmp_path / "s"
        )
    assert list(map(str, mends)) == [
        "in book, try the selector '.cost', which gives the known price for 12 of 12 items"
    ]


async def test_a_callback_that_now_raises_is_told_too(tmp_path, caplog):
    class Strict(Books):
        def book(self, response):
            if "/book/" in response.url:
                yield {
                    "title": response.css("h1").text(),
                    "price": float(response.css(".price").text()),
                }
            else:
                yield from self.parse(response)

    with practice_site() as shop:
        await run(Strict(start_urls=[shop]), tmp_path / "s")
        httpx.post(f"{shop}redesign", trust_env=False)
        await run(Strict(start_urls=[shop]), tmp_path / "s")
    assert caplog.text.count("'.cost', which gives the known price for 12 of 12 items") == 1


async def test_a_mended_each_matches_on_no_other_kind_of_page(tmp_path):
    with practice_site() as shop:

        def trapper(each=".product", price=".price"):
            return no_code_trapper([shop], each=each, fields={"title": "h1", "price": price})

        each, price = await mends_after_the_redesign(trapper, shop, tmp_path / "s")
        assert (each.selector, price.selector) == ("article.detail", ".cost")
        assert await run(trapper(each.selector, price.selector), tmp_path / "s") == []


async def test_pages_that_may_not_be_stored_are_mended_too(tmp_path):
    def web(tag):
        html = "".join(f"<li><b>Book {n}</b><{tag}>{n}.50</{tag}>" for n in range(9))

        return FakeWeb(
            {"https://example.com/": FakePage(html, headers={"cache-control": "no-store"})}
        )

    trapper = no_code_trapper(
        ["https://example.com/"], each="li", fields={"title": "b", "price": "i"}
    )
    await run(trapper, tmp_path / "s", transport=web("i"))
    with pytest.raises(SuspectPass, match=r"try --field 'price=u', .* 9 of 9 items"):
        await run(trapper, tmp_path / "s", transport=web("u"))


def test_the_sample_of_uncached_pages_is_bounded_and_the_same_in_any_order():
    page = FakeResponse(html="<p>", headers={"cache-control": "no-store"})
    urls, samples = [f"https://example.com/{n}" for n in range(500)], []
    for order in (urls, urls[::-1]):
        samples.append(sample := UncachedPages())
        for url in order:
            sample.offer(url, page)
    assert len(samples[0]) == 200
    assert samples[0].keys() == samples[1].keys()
