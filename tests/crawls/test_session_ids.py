from itertools import count

import pytest

from chaser_trio import CrawlTrapper, Engine, urls
from chaser_trio.testing import FakePage, FakeWeb
from tests.trappers.crawling import SITE, links

pytestmark = pytest.mark.anyio


def trapper(start="/"):
    return CrawlTrapper(start_urls=SITE + start, parse_item=lambda response: {"url": response.url})


@pytest.mark.parametrize(
    "spelling",
    [
        "{path};jsessionid={n:032X}.node1",
        "{path}?PHPSESSID={n}",
        "{path}?sid={n:032x}",
        "{path}?CFID={n}&CFTOKEN={n}",
        "/(S({n:024b})){path}",
    ],
)
@pytest.mark.parametrize("redirects", [False, True])
async def test_a_new_session_id_in_each_link_makes_no_new_pages(spelling, redirects):
    numbers = count()

    def page(visit):
        home, other = (spelling.format(path=path, n=next(numbers)) for path in ("/", "/a"))
        is_new = redirects and visit.url == f"{SITE}/"
        return FakePage.redirect(home) if is_new else links(home, other)

    items = await Engine(transport=FakeWeb(default=page), max_pages=20).run(trapper())
    assert [urls.canonical(item["url"]) for item in items] == [f"{SITE}/", f"{SITE}/a"]
    assert items[1]["url"] != f"{SITE}/a", "the id is still sent"


@pytest.mark.parametrize("rest", ["?sid=12", "?id=" + "a" * 32, ";v=2", "?x=jsessionid=1", "?"])
async def test_other_parameters_still_tell_pages_apart(rest):
    assert urls.canonical(f"{SITE}/a{rest}") == f"{SITE}/a{rest}"
