"""Whole crawls whose callbacks run in parser processes. Each process takes a second to start."""

import dataclasses
import logging
import os
import signal
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import anyio
import attrs
import pytest
import structlog

from chaser_trio import (
    ChaserError,
    CrawlTrapper,
    Engine,
    FetchFailed,
    Item,
    JsonlStore,
    Request,
    SettingsError,
    Stop,
    Store,
    Trapper,
)
from chaser_trio.extract.html import tree
from chaser_trio.testing import Actors, FakePage, FakeWeb
from tests.actors.processes.running import is_running
from tests.crawls.test_logins import Club, Member, pages_of
from tests.support.sites import A, B, Walker, bounded, crawl, read_jsonl, star

slow = pytest.mark.slow
on_trio = pytest.mark.trio


def leaf(response):
    return response.url.rpartition("/")[2]


class Recording(Walker):
    """Each process leaves a file when it opens, and fills it when it closes."""

    folder: Path

    def open(self):
        self.lock = threading.Lock()  # which could not be sent
        (self.folder / f"{os.getpid()}.pid").touch()

    def close(self):
        (self.folder / f"{os.getpid()}.pid").write_text("closed")

    @property
    def records(self):
        return {int(file.stem): file.read_text() for file in self.folder.glob("*.pid")}

    @property
    def survivors(self):
        return [pid for pid in self.records if pid != os.getpid() and is_running(pid)]


class Responses(Store):
    wants_responses = True

    def __init__(self):
        self.bodies = {}

    def begin_page(self, key, response):
        if response:
            self.bodies[response.url] = response.body

    def process(self, item):
        return item


@slow
@pytest.mark.anyio
async def test_a_crawl_is_the_same_in_two_processes(tmp_path, caplog):
    class Row(Item):  # no other process can import it
        url: str
        place: int
        pid: int
        note: str = ""

    class Shop(Recording):
        start_urls = (url for url in [f"{A}/", f"{A}/hooked"])
        transport = FakeWeb(star(40) | {f"{B}/brand": "Acme", f"{A}/big": "x" * 3_000_000})
        pipeline = [Responses(), JsonlStore(tmp_path / "out.jsonl")]

        async def parse(self, response):
            time.sleep(0.01)
            brand = await self.fetch(f"{B}/brand", reuse=True)
            for place in range(3):
                yield Row(url=response.url, place=place, pid=os.getpid(), note=brand.text)
            for request in response.follow_all("a"):
                yield request
            if leaf(response) == "7":
                yield Request(f"{A}/big", callback=self.big, meta={"n": (1, 2)})

        async def big(self, response):
            try:
                await self.fetch("/missing")
            except FetchFailed as error:
                said = f"{len(response.body)} {response.meta['n']} {error.failure.reason}"
            self.log.warning("big", lock=self.lock, n=response.meta["n"])
            logging.getLogger("shop").info("%d bytes", len(response.body))
            yield {"url": response.url, "note": said * 100_000}

        def on_error(self, failure):
            yield {"url": failure.url, "note": repr(failure.error)}

    class Hook:
        def before_request(self, request):
            if request.url.endswith("hooked"):
                raise KeyError("no")

    caplog.set_level(logging.INFO, "shop")
    shop, engine = (
        Shop(folder=tmp_path),
        Engine(processes=2, hooks=[Hook()], actors=Actors(capacity=1)),
    )
    items = await engine.run(shop, collect=True)

    rows = [item for item in items if isinstance(item, Row)]
    assert [row.place for row in rows] == [0, 1, 2] * 41
    assert Counter(row.url for row in rows) == dict.fromkeys(star(40), 3)
    assert {row.note for row in rows} == {"Acme"}
    assert Shop.transport.urls.count(f"{B}/brand") == 1
    assert {item["url"]: item["note"] for item in items if isinstance(item, dict)} == {
        f"{A}/big": "3000000 (1, 2) HTTP 404" * 100_000,
        f"{A}/hooked": "KeyError('no')",
    }
    assert len(read_jsonl(tmp_path / "out.jsonl")) == len(items)
    assert Shop.pipeline[0].bodies[f"{A}/3"] == b"<p>3</p>"
    assert engine.stats.callback_seconds > 0.4

    parsers = {row.pid for row in rows}
    assert len(parsers) == 2 and os.getpid() not in parsers
    assert shop.records == dict.fromkeys({*parsers, os.getpid()}, "closed")
    assert not shop.survivors

    events = {
        getattr(r, "event_dict", {"event": r.getMessage()})["event"]: r for r in caplog.records
    }
    assert events["big"].event_dict["n"] == (1, 2) and "lock" in events["big"].event_dict["lock"]
    assert events["3000000 bytes"].name == "shop"
    assert 'raise KeyError("no")' in "".join(
        traceback.format_exception(*events["callback error"].exc_info)
    )


@slow
@pytest.mark.anyio
async def test_a_dead_process_is_replaced_and_only_a_page_that_kills_twice_fails(tmp_path, caplog):
    class Deadly(Recording):
        async def parse(self, response):
            yield {"url": response.url}
            with (tmp_path / f"runs-{leaf(response)}").open("a") as runs:
                runs.write("x")
                is_first = runs.tell() == 1
            await anyio.sleep(0.02)  # so that others have begun too
            if leaf(response) == "5" or (leaf(response) == "20" and is_first):
                os.kill(os.getpid(), signal.SIGKILL)
            for request in response.follow_all("a"):
                yield request

    trapper = Deadly(folder=tmp_path)
    found, web, stats = await crawl(star(30), trapper, processes=2)
    assert sorted(found) == sorted(set(star(30)) - {f"{A}/5"})
    assert sorted(web.urls) == sorted(star(30))
    assert stats.recent_failures == ((f"{A}/5", "parser died: twice, by SIGKILL"),)
    assert stats.callback_errors == 1
    assert (tmp_path / "runs-5").read_text() == "xx"
    assert "a parser process died" in caplog.text
    assert not trapper.survivors


@slow
@on_trio
async def test_what_cannot_be_sent_fails_only_its_page(caplog):
    def refuse():
        raise RuntimeError("not here")

    class Unloadable:
        def __reduce__(self):
            return refuse, ()

    class Odd(Walker):
        def parse(self, response):
            yield from response.follow_all("a")
            odd = {"": threading.Lock(), "1": Unloadable()}
            yield {"url": response.url, "odd": odd.get(leaf(response))}

    class Hook:
        def before_request(self, request):
            odd = {"2": threading.Lock(), "3": Unloadable()}
            request.meta["odd"] = odd.get(leaf(request))

    found, _, stats = await crawl(star(4), Odd(), processes=2, hooks=[Hook()])
    assert found == [f"{A}/0"]
    causes = {url[len(A) :]: cause.partition(" cannot")[0] for url, cause in stats.recent_failures}
    assert causes == {
        "/": "callback error: an item",
        "/1": "callback error: an item",
        "/2": "callback error: the request's meta",
        "/3": "callback error: the request's meta",
    }


@slow
@pytest.mark.anyio
async def test_a_slow_consumer_holds_the_crawl_back_and_may_leave(tmp_path):
    web, trapper = FakeWeb(star(300)), Recording(folder=tmp_path)
    engine = Engine(transport=web, processes=2, concurrency=2, actors=bounded(pages_ahead=10))
    async with engine.open(trapper) as running:
        await anext(running)
        await anext(running)
        await anyio.sleep(0.3)
        assert len(web.urls) <= 13
    assert list(trapper.records.values()) == ["closed"] * 3
    assert not trapper.survivors


@slow
@on_trio
async def test_a_fetch_that_is_cancelled_is_not_sent_and_a_session_is_kept():
    class Impatient(Member):
        async def parse_item(self, response):
            if leaf(response) == "":
                await self.fetch(f"{B}/first")
                async with anyio.create_task_group() as group:
                    group.start_soon(self.fetch, f"{B}/slow")
                    await anyio.sleep(0.1)
                    with anyio.move_on_after(0.1):
                        await self.fetch(f"{B}/never")
                await self.fetch(f"{B}/last")
            return super().parse_item(response)

    class Web(Club):
        def _answer_to(self, visit):
            if visit.url.startswith(B):
                return FakePage(latency=1 if leaf(visit) == "slow" else 0)
            return super()._answer_to(visit)

    trapper = Impatient(allowed_domains=["a.example", "b.example"])
    found, web, _ = await crawl(Web(lasts=8), trapper, processes=2, host_concurrency=1)
    assert Counter(found) == pages_of("ann") and len(web.logins) == 3
    assert [url for url in web.urls if url.startswith(B)] == [
        f"{B}/first",
        f"{B}/slow",
        f"{B}/last",
    ]


@slow
@pytest.mark.anyio
async def test_processes_share_a_download(tmp_path):
    class Manuals(Walker):
        async def parse(self, response):
            for request in response.follow_all("a"):
                yield request
            time.sleep(0.01)
            yield {"url": (await self.download("/manual.pdf")).path, "pid": os.getpid()}

    web = FakeWeb(star(10) | {f"{A}/manual.pdf": b"%PDF"})
    items = await Engine(transport=web, processes=2, files_dir=tmp_path).run(Manuals())
    [path] = {item["url"] for item in items}
    assert len(items) == 11 and len({item["pid"] for item in items}) == 2
    assert Path(path).read_bytes() == b"%PDF"
    assert web.urls.count(f"{A}/manual.pdf") == 1


@slow
@on_trio
async def test_records_come_back_as_their_own_classes_and_stop_ends_the_crawl():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Plain:
        number: int

    @attrs.frozen
    class Fancy:
        plain: Plain

    class Counting(Trapper):
        start_urls = [f"{A}/0"]

        def parse(self, response, number=0):
            yield Fancy(Plain(number))
            yield response.follow(f"/{number + 1}", cb_kwargs={"number": number + 1})
            if number == 3:
                raise Stop("enough")

    engine = Engine(transport=FakeWeb(default=lambda _: ""), processes=2)
    assert await engine.run(Counting()) == [Fancy(Plain(number)) for number in range(4)]
    assert (engine.stats.finish_reason, engine.stats.pending) == ("stopped", 1)


@slow
@on_trio
async def test_max_seconds_ends_callbacks_that_never_return(tmp_path, caplog):
    class Stuck(Recording):
        start_urls = [f"{A}/waits", f"{A}/deaf"]

        async def parse(self, response):
            if leaf(response) == "waits":
                await anyio.sleep_forever()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
            time.sleep(600)

    trapper = Stuck(folder=tmp_path)
    _, _, stats = await crawl(FakeWeb(default=lambda _: ""), trapper, processes=2, max_seconds=1)
    assert (stats.finish_reason, stats.pending, stats.failed) == ("max_seconds", 2, {})
    ended = [r.event_dict["url"] for r in caplog.records if "ended at max_seconds" in r.message]
    assert sorted(ended) == sorted(Stuck.start_urls)
    assert not trapper.survivors


@slow
@on_trio
async def test_events_go_through_the_programs_own_structlog():
    class Talker(Trapper):
        start_urls = [f"{A}/"]

        def parse(self, response):
            self.log.info("ours", n=1)
            structlog.get_logger().warning("theirs")
            raise KeyError("k")

    try:
        with structlog.testing.capture_logs() as events:
            await crawl(star(0), Talker(), processes=2)
    finally:
        structlog.reset_defaults()
    events = {event.pop("event"): event for event in events}
    assert events["ours"] == {"trapper": "Talker", "n": 1, "log_level": "info"}
    assert events["theirs"] == {"log_level": "warning"}
    assert repr(events["callback error"]["exc_info"]) == "KeyError('k')"


@slow
@on_trio
@pytest.mark.parametrize("method", ["open", "close"])
async def test_an_error_in_open_or_close_of_a_parser_process_is_the_crawls(method):
    def fail(main=os.getpid()):  # noqa: B008
        if os.getpid() != main:
            raise LookupError(method)

    with pytest.raises(LookupError, match=method):
        await crawl(star(0), Walker(**{method: fail}), processes=2)


@on_trio
async def test_processes_that_never_start_end_the_crawl(monkeypatch):
    monkeypatch.setattr("sys.executable", "false")
    with pytest.raises(ChaserError, match=r"5 parser processes in a row died .*exit status 1"):
        await crawl(star(0), processes=2)


@slow
@on_trio
async def test_the_main_process_builds_no_tree_of_a_page(monkeypatch):
    sizes, build = [], tree.LexborHTMLParser

    def recording(html, **options):
        sizes.append(len(html))
        return build(html, **options)

    monkeypatch.setattr(tree, "LexborHTMLParser", recording)
    text = "<p>Some news.</p>" * 5_000
    pages = {
        f"{A}/": f"<a href=reloads></a><a href=plain></a>{text}",
        f"{A}/reloads": f"<meta http-equiv=refresh content='300; url=/'>{text}",
        f"{A}/plain": text,
    }
    found, _, _ = await crawl(pages, processes=2)
    assert sorted(found) == sorted(pages)
    assert 0 < sum(sizes) < 20_000  # the start of the page that might be a redirect


LOCK = threading.Lock()


@pytest.mark.anyio
async def test_a_trapper_that_cannot_be_sent_is_refused_by_name_before_anything_starts(tmp_path):
    class InClass(CrawlTrapper):
        lock = threading.Lock()

    class InGlobal(CrawlTrapper):
        def parse_item(self, response):
            with LOCK:
                pass

    in_instance = Walker()
    in_instance.again, in_instance.lock = in_instance.parse, threading.Lock()
    for trapper, named in [
        (in_instance, "Walker.lock"),
        (InClass(), "InClass.lock"),
        (InGlobal(), "LOCK, which InGlobal.parse_item uses,"),
    ]:
        with pytest.raises(SettingsError, match=f"^{named} cannot be sent .* in open"):
            await crawl({}, trapper, processes=2, frontier_db=tmp_path / "state")
    assert not list(tmp_path.iterdir())


@on_trio
async def test_on_a_virtual_clock_callbacks_stay_in_the_main_process(autojump_clock):
    trapper = Walker()
    await crawl({}, trapper, processes=2)
    assert trapper.reasons == {f"{A}/": "HTTP 404"}
