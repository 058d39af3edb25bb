"""The folders that format 3 added open whole: an agent's, Markdown, alerts and a watched job."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import trio

from tests.api.service import serving
from tests.mcp_server.client import agent
from tests.promises import archives
from tests.support.cli import chaser
from tests.support.destinations import closed_port, webhook
from tests.support.nginx import nginx

pytestmark = pytest.mark.slow

SITE = "http://casks.example/"
MONDAY = {"oak": "Staves dry for three years.", "ash": "It splits.", "iron": "Hoops rust."}
TUESDAY = MONDAY | {"oak": "Staves dry for two summers."}
WEDNESDAY = {"oak": TUESDAY["oak"], "ash": "It bends."}
WATCH = ["crawl", SITE, "--field", "text=p", "--changes", "url", "--state", "watch", "--recrawl"]
CHECK = ["check", SITE, "--state", "check", "--recrawl"]
MIRROR = ["crawl", SITE, "--markdown-dir", "markdown"]


@contextmanager
def site(pages):
    """An environment whose proxy stands for the site, so its address is the same in every run."""
    with TemporaryDirectory() as root:
        links = "".join(f"<a href=/{name}.html></a>" for name in (*pages, "lost"))
        Path(root, "index.html").write_text(f"<p>Casks.</p>{links}")
        for name, text in pages.items():
            Path(root, f"{name}.html").write_text(f"<h1>{name}</h1><p>{text}")
        with nginx(root, config="etag off; if_modified_since off;") as proxy:
            yield {"CHASER_PROXY": proxy.url}


async def crawl_as_agent(folder, env):
    async with agent(folder / "mcp", env=env) as it:
        await it.crawl("casks", url=SITE)


def make(folder):
    with site(MONDAY) as env:
        trio.run(crawl_as_agent, folder, env)
        assert chaser(*MIRROR, cwd=folder, env=env).status == 0
        assert chaser(*WATCH, cwd=folder, env=env).status == 0
        with serving(folder / "service", env=env) as service:
            job = service.start(urls=[SITE], fields={"text": "p"}, schedule="0 0 29 2 *")
            service.until(job, "finished")
    with site(TUESDAY) as env, closed_port() as port:
        for command in (WATCH, CHECK):
            result = chaser(*command, "--notify", f"json://127.0.0.1:{port}", cwd=folder, env=env)
            assert "1 alert did not reach" in result.err
        with serving(folder / "service", env=env) as service:
            service.post(f"/crawls/{job}/rerun").raise_for_status()
            service.until(job, "finished")


@pytest.fixture(params=archives.named("folders"))
def stored(request, tmp_path):
    return archives.unpack(request.param, tmp_path)


@pytest.mark.trio
async def test_an_agents_crawl_is_searched_and_refreshed(stored):
    with site(WEDNESDAY) as env:
        async with agent(stored / "mcp", env=env) as it:
            assert "three years" in await it.call("search", name="casks", query="staves")
            await it.crawl("casks")
            assert "two summers" in await it.call("search", name="casks", query="staves")
            assert "Nothing matches" in await it.call("search", name="casks", query="hoops")


def test_a_markdown_folder_still_knows_its_own_files(stored):
    with site(WEDNESDAY) as env:
        assert chaser(*MIRROR, cwd=stored, env=env).status == 0
    files = {path.stem: path.read_text() for path in (stored / "markdown").rglob("*.md")}
    assert files.keys() == {"index", *WEDNESDAY}
    assert "two summers" in files["oak"]


@pytest.mark.parametrize(("command", "news"), [(WATCH, "three years"), (CHECK, "/lost.html")])
def test_an_alert_that_waited_is_sent_once(stored, command, news):
    with site(TUESDAY) as env, webhook() as hook:
        chaser(*command, "--notify", hook.address, cwd=stored, env=env)
    assert [news in each["message"] for each in hook.messages] == [True]


def test_a_scheduled_job_keeps_its_schedule_and_its_history(stored):
    with site(TUESDAY) as env, serving(stored / "service", env=env) as service:
        [job] = service.get("/crawls").json()
        assert "-02-29T" in job["next_run"]
        passes = service.get(f"/crawls/{job['id']}/passes").json()["passes"]
        assert [(each["number"], each["outcome"]) for each in passes[-2:]] == [
            (2, "good"),
            (1, "good"),
        ]
        [change] = service.get(f"/crawls/{job['id']}/changes?pass=2").json()["items"]
        assert change["_previous"] == {"text": MONDAY["oak"]}
