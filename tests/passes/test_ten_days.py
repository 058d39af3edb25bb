"""A shop goes through ten days of real edits and mishaps, and the rows are held against the truth.

No row may report what did not happen, and after two good passes nothing may be left untold. A page
that answers with something else on two days running is believed, so no page here does that.
"""

import random
from contextlib import suppress

import pytest
import trio

from chaser_trio import Changes, CrawlTrapper, JsonlStore, SitemapTrapper, SuspectPass
from chaser_trio.api.passes import _PassEnd
from chaser_trio.testing import FakePage
from tests.passes.shop import BROKEN, page
from tests.support.sites import A, bounded, read_jsonl

MENU = page("", "about")
SHELVES = 4
OUTAGES = [BROKEN, FakePage(status=403), FakePage(fault="network")]
SOMETHING_ELSE = [
    "",
    "<h1>Access denied</h1>",
    f"{MENU}<h1>Back soon</h1>",
    FakePage.redirect("/login"),
]


def cards(response):
    return [{"sku": li.attrib["id"], "price": li.text() or None} for li in response.css("li")]


def row_of_page(response):
    """Like `chaser crawl --field`, it makes an item of whatever answers."""
    title, price = (response.css(f"{tag}::text").get() for tag in ("h1", "b"))
    return {"sku": response.url, "title": title, "price": price}


class Site:
    """Its products are on shelves, or on pages of their own that shelves or a sitemap lead to."""

    def __init__(self, kind, rng):
        self.kind, self.rng, self.count = kind, rng, 16
        self.prices = {f"p{n}": "1" for n in range(self.count)}
        if kind == "sitemap":
            self.trapper = SitemapTrapper(sitemap_urls=[f"{A}/map.xml"], parse_item=row_of_page)
        else:
            parse = cards if kind == "shelves" else row_of_page
            self.trapper = CrawlTrapper(start_urls=[f"{A}/"], parse_item=parse)

    def edit(self):
        for sku in self.rng.sample([*self.prices], 3):
            self.prices[sku] = str(self.rng.randint(1, 9))
        if self.rng.random() < 0.7:
            del self.prices[self.rng.choice([*self.prices])]
        if self.rng.random() < 0.7:
            self.prices = {f"p{self.count}": "1"} | self.prices  # which pushes the others on
            self.count += 1

    def truth(self):
        if self.kind == "shelves":
            return dict(self.prices)
        others = [] if self.kind == "sitemap" else ["", "about", *map(str, range(SHELVES))]
        return {f"{A}/{path}": self.prices.get(path) for path in [*self.prices, *others]}

    def pages(self):
        skus = [*self.prices]
        if self.kind == "sitemap":
            entries = "".join(f"<url><loc>{A}/{sku}</loc></url>" for sku in skus)
            pages = {"map.xml": f"<urlset>{entries}</urlset>"}
        else:
            pages = {"": f"{MENU}<h1>Shop</h1>{page('0')}", "about": f"{MENU}<h1>About</h1>"}
            for n in range(SHELVES):
                here = skus[n * len(skus) // SHELVES : (n + 1) * len(skus) // SHELVES]
                prices = {sku: self.prices[sku] for sku in here}
                content = page(**prices) if self.kind == "shelves" else page(*here)
                onward = page(str(n + 1)) if n + 1 < SHELVES else ""
                pages[str(n)] = f"{MENU}<h1>Shelf {n}</h1>{content}{onward}"
        if self.kind != "shelves":
            pages |= {sku: f"{MENU}<h1>Cup {sku}</h1><b>{self.prices[sku]}</b>" for sku in skus}
        return pages

    def mishap(self, pages, may_differ):
        """What is served in place of some pages. Only those in `may_differ` answer otherwise."""
        rng, paths = self.rng, sorted(pages.keys() & may_differ)
        if self.kind == "sitemap" and rng.random() < 0.3:
            return {"map.xml": pages["map.xml"][: rng.randrange(len(pages["map.xml"]))]}
        if rng.random() < 0.3 or len(paths) < 3:
            return {path: rng.choice(OUTAGES) for path in rng.sample([*pages], 2)}
        if rng.random() < 0.15:  # a redesign, which is taken back
            return {path: pages[path].replace("b>", "i>").replace("li", "ul") for path in pages}
        spoilt = rng.sample(paths, rng.choice([1, 2, 3, len(paths)]))
        return dict.fromkeys(spoilt, rng.choice(SOMETHING_ELSE))


async def run_pass(days, number, site, pages, output, *, stops_at_limit):
    """Through kills and limits, to its end."""
    rng, passes, is_ending = site.rng, [], False
    while len(passes) < number or not passes[-1].finished:
        stage = (_PassEnd if is_ending else Changes)("sku", ignore=["sku"])
        limit = {} if is_ending else rng.choice([{}, {"max_pages": 4}, {"max_items": 5}])
        with trio.move_on_after(0.1 + rng.expovariate(1 / 6)), suppress(SuspectPass):
            await days.run(
                pages,
                trapper=site.trapper,
                pipeline=[stage, JsonlStore(output)],
                actors=bounded(changes_per_batch=2),
                download_delay=0.1,
                **limit,
            )
        passes = await days.passes()
        is_ending = stops_at_limit and len(passes) == number


@pytest.mark.trio
@pytest.mark.parametrize(
    ("seed", "kind"),
    [
        pytest.param(seed, kind, marks=[pytest.mark.slow] if (seed, kind) != (0, "shelves") else [])
        for seed in range(3)
        for kind in ("shelves", "pages", "sitemap")
    ],
)
async def test_all_rows_are_true_and_all_changes_are_told(
    seed, kind, days, tmp_path, autojump_clock
):
    rng = random.Random(f"{seed} {kind}")
    site, told, truths, good_days, well_read = Site(kind, rng), {}, [], 0, set()
    for day in range(1, 11):
        pages = site.pages()
        luck = rng.choice(["mishap"] * 3 + ["good", "limit"]) if 1 < day < 9 else "good"
        spoilt = site.mishap(pages, well_read) if luck == "mishap" else {}
        days.pages = {"login": "<h1>Sign in</h1><form>"}
        output = tmp_path / "{pass}.jsonl"
        await run_pass(days, day, site, pages | spoilt, output, stops_at_limit=luck == "limit")
        truths.append(truth := site.truth())
        written = tmp_path / f"{day}.jsonl"
        for row in read_jsonl(written) if written.exists() else []:
            sku, change = row["sku"], row["_change"]
            assert (sku in told, sku in truth) == (change != "new", change != "gone"), (day, row)
            if change == "changed":
                assert row["_previous"] == {"price": told[sku]}, (day, row)
            if change == "gone":
                del told[sku]
            else:
                assert row["price"] == truth[sku], (day, row)
                told[sku] = row["price"]
        good_days = good_days + 1 if luck == "good" else 0
        if good_days:
            assert not (await days.passes())[-1].suspicion, day
        if good_days > 1:
            for sku in told.keys() | truth.keys():
                assert told.get(sku, 0) in (truth.get(sku, 0), truths[-2].get(sku, 0)), (day, sku)
        well_read = {*pages} if good_days else well_read - spoilt.keys()
        if day < 9:
            site.edit()
    assert told == truth
