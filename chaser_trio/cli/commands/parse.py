"""`chaser parse`."""

import json
from typing import Annotated, Any

import attrs
from cyclopts import Parameter

from chaser_trio import diagnosis
from chaser_trio.cli.arguments.flags import PageFlags, given_settings
from chaser_trio.cli.arguments.loading import TRAPPER, Arguments, TrapperName, new_trapper
from chaser_trio.cli.arguments.options import Process
from chaser_trio.cli.arguments.pages import SavedFrom, saved_page
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.cli.display.terminal import say, show, show_item
from chaser_trio.engine import Engine, settings_for
from chaser_trio.errors import FetchFailed, SettingsError, Skip, Stop
from chaser_trio.pipeline.stores.encoding import item_json
from chaser_trio.request import Request
from chaser_trio.response import Response
from chaser_trio.settings.fields import Settings
from chaser_trio.settings.presets import NOT_A_CRAWL
from chaser_trio.stats import counted
from chaser_trio.testing.responses import Harvest
from chaser_trio.trappers.crawl import CrawlDriver
from chaser_trio.trappers.driver import driver_for
from chaser_trio.trappers.trapper import Trapper
from chaser_trio.trappers.waiting import current_requester


def _json_flag(help: str) -> Parameter:
    return Parameter(group=TRAPPER, metavar="JSON", help=help)


def parse(
    trapper: TrapperName,
    page: Annotated[str, Parameter(group=TRAPPER, help="A URL, or a saved file.")],
    /,
    *,
    callback: Annotated[
        str | None, Parameter(group=TRAPPER, metavar="NAME", help="A method other than parse.")
    ] = None,
    cb_kwargs: Annotated[str | None, _json_flag("The callback's further arguments.")] = None,
    meta: Annotated[str | None, _json_flag("The request's meta.")] = None,
    arg: Arguments = None,
    url: SavedFrom = None,
    flags: PageFlags | None = None,
    process: Process | None = None,
) -> int:
    """Run one callback on one page, and show its items and requests.

    The trapper's login, hooks and settings apply. Its requests are not followed,
    and its pipeline and its state are left alone.
    """
    instance, process = new_trapper(trapper, arg), process or Process()
    given = NOT_A_CRAWL | given_settings(flags)
    saved = saved_page(page, url or driver_for(instance).first_start_url)
    request = Request(
        saved.url if saved else seed_url(page),
        callback,
        cb_kwargs=_object(cb_kwargs, "--cb-kwargs"),
        meta=_object(meta, "--meta"),
    )
    trial = _Trial(instance, settings_for(given, [instance]), request, saved)
    # In place of its seeds, so that the login and `fetch` work as they do in a crawl.
    vars(instance).update(start_requests=trial.run, pipeline=None)
    if saved:
        vars(instance).update(session=None)
    try:
        with logging_to_stderr(verbose=process.verbose):
            Engine(**given).run_sync(instance, backend=process.backend)
    except FetchFailed as error:
        say(f"error: {error}")
        return 1
    finally:
        trial.report()
    return 0


@attrs.define
class _Trial:
    trapper: Trapper
    settings: Settings
    request: Request
    response: Response | None
    results: Harvest = attrs.Factory(Harvest)

    async def run(self) -> None:
        driver = driver_for(self.trapper)
        request = driver.named(self.request, self.settings)
        if not self.response:
            # A sitemap trapper's own seeds are sitemaps, and its pages are as its base class's.
            seed = (
                CrawlDriver.seed(driver, request.url)
                if isinstance(driver, CrawlDriver)
                else request
            )
            use_browser = seed.use_browser or (
                self.settings.browser and self.settings.render == "asked"
            )
            sent = request.replace(
                callback=None,
                cb_kwargs={},
                use_browser=use_browser,
                wait_for=seed.wait_for,
                scroll=seed.scroll,
            )
            self.response = await current_requester().fetch(sent)
        self.response = self.response.replace(request=request.replace(url=self.response.url))
        current_requester().urljoin = self.response.urljoin
        try:
            await self.results.gather(self.trapper, self.response)
        except (Skip, Stop) as signal:
            say(f"the callback raised {type(signal).__name__}: {signal.reason}")
        self.results.requests[:] = [driver.named(r, self.settings) for r in self.results.requests]

    def report(self) -> None:
        if not self.response:
            return
        items, requests = self.results.items, self.results.requests
        show(counted(len(items), "item"))
        for item in items:
            show_item(item_json(item).decode().strip())
        show("", counted(len(requests), "request"))
        for each in requests:
            name = getattr(each.callback, "__name__", each.callback)
            show(f"{each.method} {each.url} -> {name or 'parse'}")
        say(*(f"warning: {it}" for it in diagnosis.unmatched_queries(self.response._parsed.misses)))
        say(*(f"warning: left out: {why} ({n:,})" for why, n in self.response.left_out.items()))


def _object(text: str | None, flag: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text or "{}"), dict):
            return value
    except ValueError:
        pass
    raise SettingsError(f"""{flag} takes a JSON object, as in: '{{"page": 2}}'""")
