"""What the store hears of links that are met again."""

import re

import pytest
from msgspec.structs import replace

from chaser_trio.config import CrawlConfig, TrapperConfig
from chaser_trio.frontier.admission import Admission, Links
from chaser_trio.policy.scope import Provenance, Scope
from chaser_trio.policy.url_rules import UrlRules
from chaser_trio.settings.fields import Settings

A = "https://a.example"
FROM_A = Provenance(trapper=0, seed=f"{A}/", hosts=("a.example",), private=False, followed=True)
DENY_ALL = UrlRules(allow=[], deny=[re.compile(".")], endings=(), extra_query={})


@pytest.fixture
def offer():
    settings = Settings(max_depth=2)
    trapper = TrapperConfig(
        name="A", scope=Scope(settings, ()), handle_statuses=(), mime_types={}, method=None
    )
    admission = Admission(CrawlConfig.make(settings, [trapper]))

    def offer(*urls, **changes):
        links = replace(Links(urls=urls, parent=f"{A}/", depth=1, provenance=FROM_A), **changes)
        return [(queued.key, reason) for queued, reason in admission.consider([links])]

    return offer


@pytest.mark.parametrize(
    ("grounds", "reason"),
    [
        ({"depth": 3}, "depth"),
        ({"provenance": replace(FROM_A, hosts=("b.example",))}, "scope"),
        ({"rules": DENY_ALL}, "pattern"),
        ({"refusal": "nofollow"}, "nofollow"),
    ],
)
def test_a_refused_link_is_told_once_and_gets_in_when_the_grounds_go(offer, grounds, reason):
    assert offer(f"{A}/1", **grounds) == [(f"{A}/1", reason)]
    assert offer(f"{A}/1", **grounds) == []
    assert offer(f"{A}/1") == [(f"{A}/1", None)]
    assert offer(f"{A}/1", **grounds) == []


def test_spellings_of_one_url_are_one_link_but_not_with_another_suffix(offer):
    spellings = [f"{A}/?b=1&a=2", f"{A}/?a=2&b=1", f"{A}/?b=1&a=%32"] * 2
    assert offer(*spellings) == [(f"{A}/?a=2&b=1", None)]
    assert offer(*spellings, suffix=" HEAD") == [(f"{A}/?a=2&b=1 HEAD", None)]
