"""A monitor's first pass after an upgrade reports what the site has changed, and nothing else.

The pages have what 1.2 reads otherwise than 1.1 did.
"""

import multiprocessing
import os
import signal
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio
import pytest
import trio

from chaser_trio import Changes, Engine, Trapper
from chaser_trio.testing import FakePage, FakeWeb
from tests.api.service import serving
from tests.promises import archives
from tests.support.nginx import nginx

pytestmark = pytest.mark.slow

SITE = "https://tea.example"
TEAS = ("assam", "ceylon", "keemun", "oolong", "sencha", "yunnan")
HEADERS = {"validated": {}, "plain": {}, "unstored": {"Cache-Control": "no-store"}}


def article(tea, minutes):
    return f"""<title>{tea}</title><main><article><h1>{tea}</h1><h2>Brewing {tea}</h2>
    <p>Warm the pot, and let the {tea} stand for {minutes} minutes before you pour it.</p>
    <ol start=3><li>Pour the {tea}<li value=9>Drink it</ol>
    <h2>Buying {tea}</h2><p>A tin costs <s>12</s>10 euros, and keeps for a year or so.</p>
    <div id=comments class=comments-area><h2>Comments</h2><p>Thank you, this is just how I will
    make my <a href=/{tea}>{tea}</a> from now on, and I will tell my friends.</div></article></main>
    <footer><table><tr><th>Tea<th class=sr-only>Minutes<tr><td>{tea}<td>{minutes}</table>"""


class Teas(Trapper):
    start_urls = [f"{SITE}/"]
    rows = ""

    def parse(self, response):
        return response.follow_all("a", self.rows)

    def markdown(self, response):
        yield {"url": response.url, "markdown": response.markdown()}

    def sections(self, response):
        for each in response.sections():
            yield {"url": each.url, "headings": each.headings, "markdown": each.markdown}

    def table(self, response):
        yield {"url": response.url, "rows": response.css("table").table()}


def web(how, edits):
    def page(visit):
        if (tea := visit.url.rpartition("/")[2]) not in TEAS:
            return "".join(f"<a href=/{tea}></a>" for tea in TEAS)
        tag = f'"{edits.get(tea, 3)}"'
        if visit.headers.get("if-none-match") == tag:
            return FakePage(status=304)
        headers = HEADERS[how] | ({"ETag": tag} if how == "validated" else {})
        return FakePage(article(tea, edits.get(tea, 3)), headers=headers)

    return FakeWeb({f"{SITE}/robots.txt": ""}, default=page)


async def watch(state, edits=None, stages=(), **options):
    """The state's name says how the site is served, and what a row is."""
    how, rows, _ = state.name.split("-")
    pipeline = [*stages, Changes(None if rows == "sections" else "url")]
    options |= {"frontier_db": state, "recrawl": True, "concurrency": 1, "pipeline": pipeline}
    engine = Engine(transport=web(how, edits or {}), **options)
    changes = await engine.run(Teas(rows=rows))
    assert not engine.stats.failed
    return changes, engine.stats.changes


# A table has no text to go by, so it needs the body.
FINISHED = [
    f"{how}-{rows}-finished"
    for how, rows in product(HEADERS, ("markdown", "sections", "table"))
    if (how, rows) != ("unstored", "table")
]
PAUSED, KILLED = "validated-sections-paused", "validated-markdown-killed"


async def kill(item):
    await anyio.sleep(0.1)  # time for the pages before it to be committed
    if item["url"].endswith("oolong"):
        os.kill(os.getpid(), signal.SIGKILL)
    return item


def be_killed(state):
    trio.run(lambda: watch(state, {"oolong": 5}, [kill], checkpoint_interval=0.01))


@contextmanager
def service_in(folder, edits):
    """Its proxy stands for the site, whose address is thus the same in every run."""
    with TemporaryDirectory() as root:
        Path(root, "index.html").write_text("".join(f"<a href=/{t}.html></a>" for t in TEAS))
        for tea in TEAS:
            Path(root, f"{tea}.html").write_text(article(tea, edits.get(tea, 3)))
        with (
            nginx(root, config="etag off; if_modified_since off;") as proxy,
            serving(folder / "service", env={"CHASER_PROXY": proxy.url}) as service,
        ):
            yield service


def make(folder):
    with service_in(folder, {}) as service:
        for rows in ("markdown", "sections"):
            service.until(service.start(urls=["http://tea.example/"], **{rows: True}), "finished")
    for name in (*FINISHED, PAUSED, KILLED):
        trio.run(watch, folder / name)
    trio.run(lambda: watch(folder / PAUSED, max_pages=4))
    process = multiprocessing.get_context("spawn").Process(target=be_killed, args=[folder / KILLED])
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


@pytest.fixture(params=archives.named("next-pass"))
def stored(request, tmp_path):
    return archives.unpack(request.param, tmp_path / request.param)


def teas_in(changes):
    return {row["url"].partition("#")[0].rpartition("/")[2] for row in changes}


@pytest.mark.trio
@pytest.mark.parametrize("name", [*FINISHED, PAUSED])
async def test_only_the_page_that_has_changed_is_reported(stored, name):
    changes, counts = await watch(stored / name, {"yunnan": 4})
    assert teas_in(changes) == {"yunnan"}
    assert counts.get("reread") or stored.name != "next-pass-2"
    assert (await watch(stored / name, {"yunnan": 4}))[0] == []
    changes, counts = await watch(stored / name, {"yunnan": 4, "assam": 2})
    assert (teas_in(changes), counts.get("reread")) == ({"assam"}, None)


@pytest.mark.trio
async def test_a_change_that_only_the_cache_had_seen_at_the_kill_is_reported(stored):
    assert teas_in((await watch(stored / KILLED, {"oolong": 5}))[0]) == {"oolong"}
    assert (await watch(stored / KILLED, {"oolong": 5}))[0] == []


def test_the_jobs_of_a_service(stored):
    with service_in(stored, {"yunnan": 4}) as service:
        jobs = [job["id"] for job in service.get("/crawls").json()]
        assert len(jobs) == 2
        for job in jobs:
            service.post(f"/crawls/{job}/rerun").raise_for_status()
            assert service.until(job, "finished")["pass_number"] == 2
            changes = service.get(f"/crawls/{job}/changes").json()["items"]
            assert teas_in(changes) == {"yunnan.html"}
            latest = service.get(f"/crawls/{job}/passes").json()["passes"][0]
            assert (latest["outcome"], sum(latest["changes"].values())) == ("good", len(changes))
