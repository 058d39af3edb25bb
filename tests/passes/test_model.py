"""Random shops that change and fail over five passes, with kills, against a plain model.

No page here answers with something else than before. `test_ten_days.py` has those that do.
"""

import random
from collections import Counter

import anyio
import pytest
import trio

from chaser_trio import Changes, JsonlStore
from chaser_trio.testing import FakePage
from tests.passes.shop import BROKEN, page
from tests.support.sites import bounded, read_jsonl

LISTINGS = ["", *(f"l{n}" for n in range(4))]
PRODUCTS = [f"p{n}" for n in range(10)]
SKUS = [f"s{n}" for n in range(24)]


class RandomShop:
    def __init__(self, rng):
        self.rng, self.paths = rng, LISTINGS + PRODUCTS
        self.links = {path: self._links(path) for path in self.paths}
        self.prices = dict.fromkeys(SKUS, 1)
        self.places = {sku: self._places() for sku in SKUS}
        self.status = {}

    def _links(self, path):
        return self.rng.sample(self.paths[1:], {"": 6, "l": 4, "p": 1}[path[:1]])

    def _places(self):
        return self.rng.sample(self.paths, self.rng.choice([0, 1, 1, 1, 2]))

    def edit(self):
        rng = self.rng
        self.links |= {path: self._links(path) for path in rng.sample(self.paths, 2)}
        self.prices |= {sku: rng.randint(1, 3) for sku in rng.sample(SKUS, 6)}
        self.places |= {sku: self._places() for sku in rng.sample(SKUS, 5)}
        failing = rng.sample(self.paths, rng.randint(0, 3))
        self.status = {path: rng.choice([404, 500, 500]) for path in failing}

    def items(self, path):
        items = {sku: self.prices[sku] for sku in SKUS if path in self.places[sku]}
        return items | {f"own-{path}-{n}": 1 for n in range(2 * (path in LISTINGS) or 1)}

    def pages(self):
        answers = {404: None, 500: BROKEN}
        return {
            path: answers.get(self.status.get(path))
            if path in self.status
            else FakePage(page(*self.links[path], **self.items(path)), latency=self.rng.random())
            for path in self.paths
        }


def reached(starts, onward):
    found, queue = set(), list(starts)
    while queue:
        if (path := queue.pop()) not in found:
            found.add(path)
            queue += onward(path)
    return found


class Model:
    def __init__(self):
        self.known = {}  # each item's price, and the page that gave it
        self.last = {}  # each page's links and items, when it was last read
        self.has_waited = False  # for a new page that failed

    def changes(self, shop):
        met = reached([""], lambda path: [] if path in shop.status else shop.links[path])
        read = {path: (shop.links[path], shop.items(path)) for path in met - shop.status.keys()}
        failed = [path for path in met if shop.status.get(path) == 500]
        hidden = reached(failed, lambda path: set(self.last.get(path, [()])[0]) - met)
        unread = {path: self.last[path] for path in hidden & self.last.keys()}
        listings = {path in PRODUCTS for path, (_, items) in unread.items() if len(items) > 1}
        lacks_a_list = any(len({*self.last.get(path, [()])[0]} - met) > 1 for path in failed)
        linked = {link for links, _ in self.last.values() for link in links}
        waits = self.last and not self.has_waited and {*failed} - {"", *linked, *self.last}
        if waits:
            pages = [*self.last.items(), *read.items()]
            listings |= {path in PRODUCTS for path, (_, items) in pages if len(items) > 1}
            lacks_a_list = True
        seen = {}
        for path in sorted(read, reverse=True):
            seen |= {sku: (price, path) for sku, price in read[path][1].items()}
        rows, kept = [], {}
        for sku, (price, _) in seen.items():
            if sku not in self.known:
                rows.append(("new", sku, str(price), None))
            elif self.known[sku][0] != price:
                rows.append(("changed", sku, str(price), str(self.known[sku][0])))
        for sku in self.known.keys() - seen.keys():
            price, path = self.known[sku]
            may_have_moved = (path in PRODUCTS) in listings or (lacks_a_list and path not in met)
            is_unread = path in hidden or any(sku in items for _, items in unread.values())
            if may_have_moved or is_unread:
                kept[sku] = self.known[sku]
            else:
                rows.append(("gone", sku, str(price), None))
        self.known, self.last = seen | kept, read | unread
        self.has_waited = bool(waits and kept)
        return rows


def written(path):
    return Counter(
        (row["_change"], row["sku"], row["price"], row["_previous"] and row["_previous"]["price"])
        for row in read_jsonl(path)
    )


@pytest.mark.trio
@pytest.mark.parametrize(
    "seed", [*range(1), *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 12))]
)
async def test_each_change_is_written_exactly_once(seed, days, tmp_path, autojump_clock):
    rng = random.Random(seed)
    shop, model, everything = RandomShop(rng), Model(), Counter()

    async def dawdle(row):
        await anyio.sleep(rng.random())
        return row

    for number in range(1, 6):
        pages, passes = shop.pages(), []
        while len(passes) < number or not passes[-1].finished:
            outputs = [JsonlStore(tmp_path / name) for name in ("{pass}.jsonl", "all.jsonl")]
            with trio.move_on_after(0.1 + rng.expovariate(1 / 5)):
                await days.run(
                    pages,
                    pipeline=[Changes("sku"), dawdle, *outputs],
                    accept_changes=True,
                    actors=bounded(changes_per_batch=2),
                    **rng.choice([{}, {}, {"max_pages": 5}, {"max_items": 5}]),
                )
            passes = await days.passes()
        expected = Counter(model.changes(shop))
        assert written(tmp_path / f"{number}.jsonl") == expected
        everything += expected
        shop.edit()
    assert written(tmp_path / "all.jsonl") == everything
