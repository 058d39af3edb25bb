import pytest

from tests.support.cli import chaser
from tests.support.nginx import nginx

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    root = tmp_path_factory.mktemp("manual")
    (root / "index.html").write_text("""<title>Nets</title><nav><a href=empty.html>On</a></nav>
        <main><h1 id=top>Nets</h1><h2 id=use>Use</h2><p>Cast it. Wait a while.<i>Ad</i></main>""")
    (root / "empty.html").write_text("<title>Empty</title>")
    with nginx(root) as server:
        yield server.url + "/"


def test_sections_are_rows(manual):
    result = chaser("crawl", manual, "--sections", "--max-chars", "32", "--drop", "i")
    assert [
        (row["url"], row["title"], row["headings"], row["markdown"]) for row in result.items
    ] == [
        (f"{manual}#use", "Nets", ["Nets", "Use"], "# Nets\n\n## Use\n\nCast it."),
        (f"{manual}#use", "Nets", ["Nets", "Use"], "Wait a while."),
    ]
    assert len({row["id"] for row in result.items}) == 2


def test_a_field_named_id_keeps_its_column(manual):
    result = chaser("crawl", manual, "--sections", "--field", "id=h1::attr(id)")
    assert [row["id"] for row in result.items] == ["top"]
    assert result.err == "warning: there was no text to keep on 1 of 2 pages\n"


def test_a_resume_does_not_call_stale_what_an_earlier_run_dropped(manual):
    command = ["crawl", manual, "--drop", "h2", "--state", "state"]
    chaser(*command, "--max-pages", 1)
    resumed = chaser(*command)
    assert len(resumed.items) == 1 and "--drop" not in resumed.err


def test_a_selector_that_matches_nothing_is_named_at_the_end(manual):
    result = chaser("crawl", manual, "--content", "h2", "--drop", ".stale")
    assert [row["markdown"] for row in result.items] == ["## Use", ""]
    assert result.err.splitlines() == [
        "warning: --content 'h2' matched nothing on 1 of 2 pages",
        "warning: --drop '.stale' matched nothing on 2 of 2 pages",
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-chars", "9"], "needs --sections"),
        (["--sections", "--max-chars", "0"], "--max-chars is a whole number above 0"),
        (["--sections", "--each", "p"], "not both"),
        (["--content", "a["], "a["),
    ],
)
def test_a_mistake_is_refused_before_the_crawl(manual, flags, message):
    result = chaser("crawl", manual, *flags)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
