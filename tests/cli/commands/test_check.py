import csv
from pathlib import Path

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
        f"{site}/private  not checked: robots.txt",
        f"    on {site}/  [Private]",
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


def test_flags_tune_the_verdict(site):
    command = "check", site, "--no-external", "--accept", "401,404-410", "--deny", r"/b\.html"
    lenient = chaser(*command, "--redirects", "-o", "-")
    assert (lenient.status, "/private  not checked: robots.txt" in lenient.err) == (0, True)
    assert [row["reason"] for row in lenient.items] == [f"moved to {site}/a.html"]
    strict = chaser(*command, "--strict")
    assert strict.status == 1
    assert strict.out.endswith("0 broken links among 3 URLs; 1 could not be checked; 1 denied\n")
    refused = chaser("check", site, "--accept", "ok")
    assert (refused.status, "--accept takes a status" in refused.err) == (2, True)


def test_a_folder_is_checked_with_no_server(site):
    files = {
        "index.html": "<a href=guide>G</a><a href='é x.html?v=1#top'></a><a href=..%2Fsecret>S</a>"
        f"<link rel=stylesheet href=/a.css><a href={site}/gone>Out</a><a href={site}/a.html></a>",
        "guide/index.html": "<a href=../index.html#no>Up</a><a href=index.html></a><img src=a.png>",
        "é x.html": "<a href=orphan></a>",
        "orphan.html": "",
        "lone/page.html": "<a href=./>Here</a>",
        "a.css": "p { background: url(img/b.png) }",
        "robots.txt": "User-agent: *\nDisallow: /",
        "../secret": "",
    }
    for name, text in files.items():
        Path("built", name).parent.mkdir(parents=True, exist_ok=True)
        Path("built", name).write_text(text, "utf-8")
    result = chaser("check", "built", "-o", "-")
    assert result.status == 1
    assert {(row["url"], row["source"]) for row in result.items} == {
        ("built/../secret", "built/index.html"),
        ("built/guide/a.png", "built/guide/index.html"),
        ("built/img/b.png", "built/a.css"),
        ("built/index.html#no", "built/guide/index.html"),
        ("built/lone", "built/lone/page.html"),
        (f"{site}/gone", "built/index.html"),
    }
    missing = chaser("check", "biult")
    assert (missing.status, "nor a folder" in missing.err) == (2, True)


def test_a_site_is_checked_behind_its_login(tmp_path):
    rules = """
    location = /enter { add_header Set-Cookie "in=1; Path=/"; return 303 /club/; }
    location /club/ { if ($cookie_in != 1) { return 302 /login.html; } }
    """
    (tmp_path / "club").mkdir()
    (tmp_path / "club/index.html").write_text("<a href=/logout></a><a href=gone></a>")
    form = "<form method=post action=/enter><input type=password name=word></form>"
    (tmp_path / "login.html").write_text(form)
    with nginx(tmp_path, config=rules) as server:
        login = "--login", f"{server.url}/login.html", "--login-field", "word=x"
        result = chaser("check", f"{server.url}/club/", *login, "--strict")
    assert result.out.splitlines() == [
        f"{server.url}/club/gone  HTTP 404",
        f"    on {server.url}/club/",
        "1 broken link among 2 URLs; 1 denied",
    ]


@pytest.mark.parametrize("base", ["/my docs/", "my%20docs"])
def test_a_folder_that_is_published_under_a_path(base):
    Path("built").mkdir()
    Path("built/a.html").write_text("<a href='/my docs'>Up</a><a href='/my docs/gone'>Gone</a>")
    Path("built/index.html").write_text("<a href='/my docs/a.html'>A</a><a href=/a.html>Bare</a>")
    result = chaser("check", "built", "--base-path", base, "-o", "-")
    assert {(row["url"], row["source"]) for row in result.items} == {
        ("/a.html", "built/index.html"),
        ("built/gone", "built/a.html"),
    }
