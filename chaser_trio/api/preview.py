"""A few rows of what a request would give, from a short crawl that keeps nothing.

It is a crawl like any job's, so the same guard, robots.txt and pace hold. Only rows leave it.
"""

import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

import anyio

from chaser_trio import diagnosis, urls
from chaser_trio.api import passes
from chaser_trio.api.catalog import Catalog
from chaser_trio.api.identity import find_key
from chaser_trio.api.items import MAX_PAGE_BYTES, Rows
from chaser_trio.api.models import CrawlRequest, Examples, JsonObject, Preview, Refused
from chaser_trio.api.problems import of_the_crawl, sentence
from chaser_trio.engine import Engine
from chaser_trio.errors import ChaserError
from chaser_trio.extract.templates import learning
from chaser_trio.extract.text.shells import is_shell
from chaser_trio.pipeline.stores.encoding import item_json
from chaser_trio.response import Response
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.settings.fields import SettingValues
from chaser_trio.settings.presets import NOT_A_CRAWL
from chaser_trio.stats import Stats
from chaser_trio.trappers.crawl import CrawlTrapper

ROWS_SHOWN = 20
SECONDS = 20
ROWS_SOUGHT, PAGES_SEARCHED = 5, 40  # where the first page only leads to the items

_ITEMS_SAMPLED = 200
_KEEPING_NOTHING = NOT_A_CRAWL | SettingValues(max_retries=0, max_seconds=SECONDS)


async def preview(
    catalog: Catalog, request: CrawlRequest, examples: Examples, pages: list[str]
) -> Preview:
    """The rows of `pages`, or else of the request's first. Raises `Refused` with what is wrong."""
    if request.trapper:
        raise Refused("trapper", "only a crawl of urls has a preview")
    if examples:  # the fields are yet to be found
        request = request.model_copy(update={"extract": None, "changes": None})
    await off_loop(catalog.check, request)
    seeds = {"urls": pages, "sitemap": False} if pages else {"urls": request.urls[:1]}
    request = request.model_copy(update=seeds)
    limits: SettingValues = {"max_pages": len(request.urls), "max_depth": 0}
    if not pages and (request.sitemap or request.extract in ("products", "articles")):
        limits = {"max_pages": PAGES_SEARCHED, "max_items": ROWS_SOUGHT}
    items, first, stats = await _crawl(catalog, request, limits)
    notes = of_the_crawl(request, stats)
    if examples:
        lesson = await off_loop(_lesson, first, examples)
        request = request.model_copy(update={"fields": lesson.fields, "each": lesson.each})
        items = await off_loop(lambda: list(_trapper(catalog, request).parse_item(first)))
        notes = [sentence(note) for note in lesson.notes]
    rows = await off_loop(lambda: [json.loads(item_json(item)) for item in items])
    return Preview(
        url=urls.without_password(first.url),
        rows=_first_few(rows),
        total=len(rows),
        pages=stats.requests_ok,
        fields=request.fields,
        each=request.each,
        key=passes.plain_key(request) or find_key(rows, passes.uncompared(request)),
        notes=notes,
    )


def pages_with_items(request: CrawlRequest, items: Rows) -> list[str]:
    """A few of the pages that gave a job's fullest items. This blocks."""
    has_own_urls = "url" in request.fields or request.extract == "records"
    if (
        request.trapper
        or has_own_urls
        or any(url != urls.without_password(url) for url in request.urls)
    ):
        return []
    rows = [json.loads(line) for line in islice(items.lines(), _ITEMS_SAMPLED)]
    rows.sort(key=lambda row: sum(value in (None, "", []) for value in row.values()))
    hosts = {urls.parse(url).hostname for url in request.urls}
    found = dict.fromkeys(row["url"] for row in rows)
    own = [url for url in found if urls.parse(url).hostname in hosts]
    return own[: 1 if request.each or request.sections else ROWS_SOUGHT]


def _trapper(catalog: Catalog, request: CrawlRequest) -> CrawlTrapper:
    trapper = catalog.trapper(request)
    assert isinstance(trapper, CrawlTrapper)
    return trapper


async def _crawl(
    catalog: Catalog, request: CrawlRequest, limits: SettingValues
) -> tuple[list[Any], Response, Stats]:
    trapper, read = await off_loop(_trapper, catalog, request), list[Response]()
    rows_of = trapper.parse_item

    def keep_first_page(response: Response) -> Any:
        read[:] = read or [response]
        return rows_of(response)

    vars(trapper)["parse_item"] = keep_first_page
    engine, items = Engine(**catalog.settings(request) | _KEEPING_NOTHING | limits), []
    try:
        with anyio.move_on_after(SECONDS + 5):  # a request that is out may take far longer
            async with engine.open(trapper) as crawl:
                async for item in crawl:
                    items.append(item)
    except ChaserError as error:
        raise Refused("urls", urls.without_password(str(error))) from None
    if not read:
        stats = diagnosis.as_finished(engine.stats)
        if not (stats.failed or stats.skipped):
            raise Refused("urls", f"No page came within {SECONDS} seconds.")
        raise Refused("urls", " ".join(of_the_crawl(request, stats)))
    return items, read[0], engine.stats


def _lesson(page: Response, examples: Mapping[str, object]) -> learning.Lesson:
    try:
        return learning.learn(page, examples)
    except ChaserError as error:
        is_empty = page.is_html and not page.rendered and is_shell(page._root)
        advice = "; scripts fill this page, so have it rendered" if is_empty else ""
        raise Refused("examples", f"{error}{advice}") from None


def _first_few(rows: list[JsonObject]) -> list[JsonObject]:
    size = 0
    for place, row in enumerate(rows[:ROWS_SHOWN]):
        if (size := size + len(item_json(row))) > MAX_PAGE_BYTES and place:
            return rows[:place]
    return rows[:ROWS_SHOWN]
