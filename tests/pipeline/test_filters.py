import os
import subprocess
import sys

import pytest

from chaser_trio import DuplicateFilter, Item

pytestmark = pytest.mark.trio


class Book(Item):
    title: str
    price: float = 0


class Claims:
    """The frontier's side: a bucket belongs to the first page that claims it."""

    def __init__(self):
        self.owners = {}
        self.calls = 0

    async def filter(self, stage, page, items, name="filter"):
        async def claim(wanted):
            self.calls += 1
            owners = [self.owners.setdefault(bucket, page) for (bucket,), _ in wanted]
            return [[] if owner == page else [""] for owner in owners]

        return await stage.drop_claimed(items, claim, name)


@pytest.mark.parametrize("key", ["title", lambda book: book.title.lower()])
async def test_duplicates_within_and_across_pages_are_dropped(key):
    claims, stage = Claims(), DuplicateFilter(key=key)
    a, b, c = (Book(title=title) for title in "abc")
    assert await claims.filter(stage, 1, [a, Book(title="a", price=2), b]) == [a, None, b]
    assert await claims.filter(stage, 2, [b, c]) == [None, c]
    assert claims.calls == 2


async def test_two_filters_do_not_share_their_keys():
    claims, item = Claims(), {"n": 1}
    assert await claims.filter(DuplicateFilter(), 1, [item], "first") == [item]
    assert await claims.filter(DuplicateFilter(), 2, [item], "second") == [item]


async def test_whole_items_are_compared_by_value_and_not_by_field_order():
    items = [
        {"a": 1, "b": [1, 2]},
        {"b": [1, 2], "a": 1},
        {"a": "1", "b": [1, 2]},
        {"a": 1, "b": [2, 1]},
    ]
    assert await Claims().filter(DuplicateFilter(), 1, items) == [items[0], None, *items[2:]]


async def test_a_key_that_fails_costs_only_its_item_and_a_key_of_none_is_kept():
    items = [{}, {"sku": object()}, {"sku": None}, {"sku": None}, {"sku": 1}]
    missing, unstable, *kept = await Claims().filter(DuplicateFilter(key="sku"), 1, items)
    assert isinstance(missing, KeyError)
    assert isinstance(unstable, ValueError)
    assert kept == items[2:]


@pytest.mark.slow
async def test_a_key_is_the_same_in_every_process():
    program = """
import asyncio, chaser_trio
async def claim(wanted):
    print(wanted)
    return [[]]
asyncio.run(chaser_trio.DuplicateFilter().drop_claimed([{"tags": set("abcdefgh")}], claim, "f"))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second != b""
