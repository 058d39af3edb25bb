"""The site that `make docs` builds: all is in it, its search works, and its check can fail."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.promises.test_surface import PINNED, PUBLIC
from tests.support.cli import chaser
from tests.support.machine import ROOT, program
from tests.support.nginx import nginx
from tools import api_reference

BROKEN = "\n[No such page](nowhere.md), [no such heading](api.md#nowhere)\n"


def test_every_page_is_in_the_navigation_once():
    groups = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    listed = [page for group in groups for pages in group.values() for page in pages]
    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


def test_every_public_name_is_in_the_api_reference():
    listed = " ".join(api_reference.GROUPS.values()).split()
    assert sorted(f"chaser_trio.{name}" for name in listed) == sorted(
        name.replace(":", ".") for name in PUBLIC
    )


@pytest.mark.slow
def test_the_api_reference_is_current():
    if api_reference.PAGE.read_text("utf-8") != api_reference.markdown():
        pytest.fail("docs/api.md differs from the docstrings: run `make reference`", pytrace=False)


@pytest.mark.slow
def test_the_api_reference_shows_what_is_pinned_and_nothing_else():
    shown = set()
    for entry in api_reference.PAGE.read_text("utf-8").split("\n### ")[1:]:
        name = "chaser_trio." + entry.partition("\n")[0].removeprefix("chaser_trio.")
        members = re.findall(r"^- `(?:\w+ )*(\w+)(?:[:(=]|`:)", entry, re.M)
        shown |= {name, *(f"{name}.{member}" for member in members)}
    pinned = {re.search(r"[\w.]+:[\w.]+", line)[0].replace(":", ".") for line in PINNED["python"]}
    assert shown ^ pinned == {
        "chaser_trio.__version__",
        "chaser_trio.Crawl.__aiter__",
        "chaser_trio.CrawlTrapper.name",  # inherited
        "chaser_trio.SitemapTrapper.name",
        "chaser_trio.pipeline.filters.DuplicateFilter",  # a second path to it
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The site, from a copy of the manual that has two broken links more."""
    builder, folder = program("zensical", Path(sys.executable).parent), tmp_path_factory.mktemp("m")
    shutil.copytree(ROOT / "docs", folder / "docs")
    shutil.copy(ROOT / "zensical.toml", folder)
    with (folder / "docs/changelog.md").open("a") as page:
        page.write(BROKEN)
    subprocess.run([builder, "build"], cwd=folder, check=True)
    return folder / "build/site"


@pytest.mark.slow
def test_the_check_fails_on_a_broken_link_and_a_broken_anchor(built):
    result = chaser("check", built, "--no-external", "-o", "-")
    broken = sorted(Path(row["url"]).name for row in result.items)
    assert (result.status, broken) == (1, ["api.html#nowhere", "nowhere.html"])


@pytest.mark.slow
def test_search_works_from_the_disk_and_from_a_server_and_asks_no_other_host(built):
    from playwright.sync_api import expect, sync_playwright

    with nginx(built) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        for site in (built.as_uri(), server.url):
            page, foreign = browser.new_page(), []
            is_foreign = re.compile(f"^(?!{re.escape(site)})")
            page.route(is_foreign, lambda route, to=foreign: (to.append(route), route.abort()))
            page.goto(f"{site}/index.html")
            page.get_by_role("button", name="Search").first.click()
            page.get_by_role("combobox").fill("max_backoff")
            page.locator("a[href*='#retrypolicy']").first.click()
            expect(page).to_have_url(re.compile(r"api\.html.*#retrypolicy"))
            assert foreign == []
        browser.close()
