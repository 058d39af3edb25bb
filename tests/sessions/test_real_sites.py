"""Real WordPress and MediaWiki are crawled as their administrator, and stay as they were."""

import pytest

from tests.support import php
from tests.support.cli import chaser

pytestmark = pytest.mark.slow

ROBOTS = pytest.mark.parametrize("robots", ["--obey-robots", "--no-obey-robots"])
QUICK = ("--field", "title=title")


def as_it_is_after_a_login(app):
    """The first visit to WordPress's dashboard makes the draft of its "Quick Draft" box."""
    assert chaser("crawl", app.url, *app.login, "--max-pages", "1").status == 0
    return app, app.contents()


@pytest.fixture(scope="module")
def wordpress(tmp_path_factory):
    with php.wordpress(tmp_path_factory.mktemp("wordpress")) as app:
        yield as_it_is_after_a_login(app)


@pytest.fixture(scope="module")
def mediawiki(tmp_path_factory):
    with php.mediawiki(tmp_path_factory.mktemp("mediawiki")) as app:
        yield as_it_is_after_a_login(app)


@ROBOTS
def test_a_crawl_of_wordpress(wordpress, robots, tmp_path):
    app, before = wordpress
    state = ("--state", tmp_path / "s")
    done = chaser("crawl", app.url, *app.login, robots, *QUICK, *state, timeout=280)
    assert (done.status, app.contents()) == (0, before)
    found = [row["url"].removeprefix(app.url) for row in done.items]
    assert {f"/how-to-delete-cask-{n}/" for n in range(php.POSTS)} <= set(found)
    assert ("/wp-admin/edit-comments.php" in found) == (robots == "--no-obey-robots")
    assert not [url for url in found if "replytocom" in url or "nonce" in url]
    why = chaser("why", *state, f"{app.url}/wp-admin/post-new.php")
    assert "would change something" in why.out


@ROBOTS
def test_a_crawl_of_mediawiki(mediawiki, robots):
    app, before = mediawiki
    done = chaser("crawl", app.url, *app.login, robots, *QUICK, timeout=280)
    assert (done.status, app.contents()) == (0, before)
    titles = [row["title"].removesuffix(" - Casks") for row in done.items]
    assert {f"Cask {n}" for n in range(php.ARTICLES)} <= set(titles)
    assert not [title for title in titles if title.startswith(("Edit", "Delete", "Move", "Creat"))]


@pytest.mark.parametrize("name", ["wordpress", "mediawiki"])
def test_short_pages_are_not_taken_for_empty_shells(name, request):
    app, _ = request.getfixturevalue(name)
    done = chaser("crawl", app.url, "--markdown", timeout=280)
    assert (len(done.items) > 4, "shell" in done.err) == (True, False)


@ROBOTS
@pytest.mark.parametrize("name", ["wordpress", "mediawiki"])
def test_a_link_check(name, robots, request):
    app, before = request.getfixturevalue(name)
    done = chaser("check", app.url, *app.login, robots, "--no-external", timeout=280)
    assert done.status in (0, 1), done.err
    assert "action" in done.err
    assert app.contents() == before
