import csv

import pytest

from tests.cli.conftest import LEFT_OUT
from tests.support.cli import chaser
from tests.support.nginx import nginx, python_manual

pytestmark = pytest.mark.slow


def test_each_broken_link_is_reported_with_every_page_that_holds_it(site):
    result = chaser("check", site, "--no-external", "-o", "broken.csv")
    assert (result.status, result.err) == (1, LEFT_OUT)
    assert result.out.splitlines() == [
        f"{site}/a.html#nowhere  missing anchor",
        f"    on {site}/b.html  [Up]",
        f"{site}/gone  HTTP 404",
        f"    on {site}/  [Gone]",
        rf"    on {site}/a.html  [\x1b[31mGone again]",
        "2 broken links among 5 URLs; 1 could not be checked",
    ]
    with open("broken.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert (header, len(rows)) == (["url", "status", "reason", "source", "text"], 3)
    refused = chaser("check", site, "--no-external", "-o", "broken.csv")
    assert (refused.status, refused.out) == (2, "")


def test_a_sound_site_passes(site):
    result = chaser("check", f"{site}/many/", "--no-external")
    assert (result.status, result.out) == (0, "0 broken links among 301 URLs\n")


def test_the_python_manuals_missing_changelog_is_found_on_all_its_pages():
    if "python3.11" not in str(python_manual()):
        pytest.skip("the count is known for the manual of Python 3.11")
    with nginx(python_manual()) as server:
        result = chaser("check", f"{server.url}/index.html", "--no-external", "-o", "-")
    changelog = f"{server.url}/whatsnew/changelog.html"
    assert len({row["source"] for row in result.items if row["url"] == changelog}) == 17


def test_a_resumed_check_does_not_append_its_rows_again(site):
    command = "check", site, "--no-external", "--state", "check.state", "-o", "broken.csv"
    assert chaser(*command).status == 1
    refused = chaser(*command, "--append")
    assert (refused.status, "use --overwrite" in refused.err) == (2, True)
