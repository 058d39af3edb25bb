import json
import random
from collections import defaultdict
from itertools import permutations
from types import SimpleNamespace

import anyio
import pytest

from chaser_trio import CrawlTrapper, Engine, JsonlStore, Rule
from chaser_trio.extract.text.simhash import Fingerprint, fingerprint
from chaser_trio.testing import FakePage
from chaser_trio.trappers.near_duplicates import is_near_duplicate
from tests.trappers.crawling import SITE, article, crawl, cut_short, links, path_item, web_of

ENGLISH = "The children walked to the old house by the river, where their mother was waiting. " * 3
GERMAN = "Die Kinder gingen zu dem alten Haus am Fluss, wo ihre Mutter schon auf sie wartete. " * 3


def copy_of(target):
    return f'<link rel=canonical href="{target}">'


CANONICAL_CASES = {
    "copies": ({"/a": copy_of("/t"), "/b": copy_of("/t#x"), "/t": copy_of("/t")}, [["/t"]]),
    "a chain": ({"/a": copy_of("/b"), "/b": copy_of("/t"), "/t": ""}, [["/t"]]),
    "a loop": (
        {"/a": copy_of("/b"), "/b": copy_of("/c"), "/c": copy_of("/a")},
        [["/a"], ["/b"], ["/c"]],
    ),
    "a dead target": ({"/a": copy_of("/t"), "/b": copy_of("/t"), "/t": None}, [["/a", "/b"]]),
    "a dead chain": ({"/a": copy_of("/b"), "/b": copy_of("/t"), "/t": None}, [["/b"]]),
    "a redirect back": ({"/a": copy_of("/t"), "/t": FakePage.redirect("/a")}, [["/a"]]),
    "a redirect on": ({"/a": copy_of("/t"), "/t": FakePage.redirect("/u"), "/u": ""}, [["/u"]]),
    "a redirect away": ({"/a": copy_of("/t"), "/t": FakePage.redirect("//x.example")}, [["/a"]]),
    "no page": ({"/a": copy_of("/t"), "/t": FakePage(b"%PDF-")}, [["/a"]]),
    "robots.txt": ({"/a": copy_of("/secret"), "/secret": ""}, [["/a"]]),
    "a silent rule": ({"/a": copy_of("/silent"), "/silent": ""}, [["/a"]]),
    "refused": ({"/a": copy_of("//x.example/"), "/b": copy_of("/t.zip")}, [["/a", "/b"]]),
}


@pytest.mark.trio
@pytest.mark.parametrize("case", CANONICAL_CASES)
async def test_following_canonicals_loses_no_page_in_any_order(case, autojump_clock):
    pages, right = CANONICAL_CASES[case]
    for order in [*permutations(pages), [path for path in pages if path in ("/a", "/b")]]:
        delays = {f"{SITE}{path}": 1 + turn for turn, path in enumerate(order)}
        robots = {"/robots.txt": "User-agent: *\nDisallow: /secret"}
        web = web_of(pages | robots, latency=lambda url, delays=delays: delays.get(url, 1.5))
        trapper = CrawlTrapper(
            start_urls=list(delays),
            parse_item=path_item,
            rules=[Rule("silent", None)],
            follow_canonical=True,
        )
        items = await Engine(transport=web).run(trapper)
        assert sorted(item["path"] for item in items) in right, order


@pytest.mark.anyio
async def test_a_copy_is_skipped_by_name_and_its_links_are_followed():
    pages = {"/": copy_of("/t") + links("/a"), "/t": "", "/a": ""}
    done = await crawl(pages, follow_canonical=True)
    assert (done.paths, done.skipped) == (["/a", "/t"], {"canonical": 1})
    assert len(done.fetched) == 3


@pytest.mark.anyio
async def test_languages_go_by_the_words_and_then_by_the_label():
    pages = {
        "/": f"<html lang=de><p>{ENGLISH}" + links("/de", "/short", "/short-en", "/unknown", "/eu"),
        "/de": f"<html lang=en><nav>{ENGLISH * 3}</nav><p>{GERMAN}",
        "/short": "<html lang=de-AT><p>Hallo",
        "/short-en": "<html lang=en><p>Hallo",
        "/unknown": "<p>42",
        "/eu": f"<html lang=eu><p>{GERMAN}",
    }
    done = await crawl(pages, languages="DE")
    assert (done.paths, done.skipped) == (["/de", "/short", "/unknown"], {"language": 3})


@pytest.mark.anyio
async def test_near_duplicates_are_skipped_and_their_links_followed():
    text = article(1)
    pages = {"/": f"<p>{text}" + links("/same", "/edited", "/other"), "/other": article(2)}
    pages |= {"/same": pages["/"], "/edited": f"<p>{text} updated today" + links("/a"), "/a": ""}
    done = await crawl(pages, drop_near_duplicates=True)
    assert (done.paths, done.skipped) == (["/", "/a", "/other"], {"near duplicate": 2})


@pytest.mark.anyio
@pytest.mark.parametrize(
    "template",
    [
        "<nav>{boilerplate}</nav><p>{own}<footer>{boilerplate}</footer>",
        "<title>Page {n}</title><div>{boilerplate}</div><div>{own}</div>",
        "",
        "<img src=/{n}.png><p>A picture",
    ],
)
async def test_boilerplate_or_having_few_words_makes_no_duplicates(template):
    boilerplate = article("site", 1000)
    pages = {
        f"/{n}": template.format(n=n, boilerplate=boilerplate, own=article(n, 40))
        for n in range(20)
    }
    done = await crawl(pages | {"/": links(*pages)}, drop_near_duplicates=True)
    assert len(done.paths) == 21


@pytest.mark.trio
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
async def test_the_filters_lose_and_double_nothing_across_kills(seed, tmp_path, autojump_clock):
    pages = {}
    for n in range(5):
        pages |= {f"/near/{n}/{v}": f"<p>{article(n)} {v}" for v in ("one", "two", "three")}
        pages |= {f"/loop/{n}/a": copy_of("b"), f"/loop/{n}/b": copy_of("a")}
        pages |= {f"/live/{n}/a": copy_of("t"), f"/live/{n}/t": "", f"/dead/{n}/a": copy_of("t")}
    pages["/"] = f"<nav>{links(*pages)}</nav>"
    chance, output, kills = random.Random(seed), tmp_path / "items.jsonl", 0

    async def slowly(response):
        await anyio.sleep(chance.random())
        return path_item(response)

    while await cut_short(
        Engine(
            transport=web_of(pages, latency=lambda url: chance.random()),
            pipeline=[JsonlStore(output)],
            frontier_db=tmp_path / "state",
            checkpoint_interval=0.2,
        ),
        CrawlTrapper(
            start_urls=SITE, parse_item=slowly, follow_canonical=True, drop_near_duplicates=True
        ),
        seconds=chance.uniform(1, 3),
    ):
        kills += 1
    kept = [json.loads(line)["path"] for line in output.read_text().splitlines()]
    assert kills >= 2
    groups = {path.rpartition("/")[0] for path in pages}
    assert sorted(path.rpartition("/")[0] for path in kept) == sorted(groups)


def product(n, own_words=25):
    return f"<title>Product {n}</title><p>{article(n, own_words)}<p>{article('shared')}"


@pytest.mark.trio
@pytest.mark.parametrize("own_words", [6, 25])
@pytest.mark.slow
async def test_products_on_one_template_are_kept_and_their_copies_are_not(own_words):
    pages = {f"/{n}": product(n, own_words) for n in range(200)}
    copies = {f"/{n}?copy": product(n, own_words) + " in stock" for n in range(180, 200)}
    done = await crawl(
        pages | copies | {"/": links(*pages, *copies)},
        {"concurrency": 1},
        drop_near_duplicates=True,
    )
    assert (done.paths, done.skipped) == (sorted(["/", *pages]), {"near duplicate": 20})


@pytest.mark.trio
async def test_products_that_differ_only_beside_the_main_text_are_kept():
    def page(sku):
        offer = {"@type": "Offer", "price": "9.50", "priceCurrency": "EUR"}
        data = {"@type": "Product", "name": "Mug", "sku": sku, "offers": offer}
        script = f"<script type='application/ld+json'>{json.dumps(data)}</script>"
        return f"{script}<h1>Mug</h1><aside>{sku}</aside><main><p>{article(1)}</main>"

    pages = {"/red": page("M-1"), "/blue": page("M-2"), "/blue?copy": page("M-2")}
    done = await crawl(pages | {"/": links(*pages)}, {"concurrency": 1}, drop_near_duplicates=True)
    assert (done.paths, done.skipped) == (["/", "/blue", "/red"], {"near duplicate": 1})


class Index:
    """Stands for the state, as a page's context shows it."""

    queued = SimpleNamespace(provenance=SimpleNamespace(trapper=0))

    def __init__(self):
        self.buckets, self.reads = defaultdict(list), 0

    async def claim(self, claims):
        answers = [[v for name in names for v in self.buckets[name]] for names, _ in claims]
        for names, value in claims:
            for name in names:
                self.buckets[name] += [value] * (value not in self.buckets[name])
        self.reads += sum(map(len, answers))
        return answers


@pytest.mark.trio
async def test_the_work_for_a_page_does_not_grow_with_the_pages_like_it():
    index, reads, chance = Index(), [], random.Random(0)
    for n in range(2000):
        alike = Fingerprint(1 << chance.randrange(256), 400, n, chance.getrandbits(256))
        assert not await is_near_duplicate(alike, index)
        reads.append(index.reads)
    assert reads[1999] - reads[999] < 1.1 * reads[999]


@pytest.mark.trio
async def test_fingerprints_of_format_1_still_catch_copies():
    index, old = Index(), fingerprint(article(1), heading="a")._replace(parity=None)
    await index.claim([([f"simhash 0 {band}" for band in old.bands()], str(old))])
    assert len(str(old).split()) == 3
    assert await is_near_duplicate(fingerprint(article(1) + " more", heading="a"), index)
    assert await is_near_duplicate(fingerprint(article(1), heading="b"), index)
