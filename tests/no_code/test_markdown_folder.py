import sqlite3
from contextlib import closing

import pytest

from chaser_trio import Engine
from chaser_trio.errors import OutputError
from chaser_trio.no_code.markdown_folder.layout import file_text, path_for
from chaser_trio.no_code.markdown_folder.store import MarkdownFolder
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.trapper import no_code_trapper
from chaser_trio.pipeline.changes import CHANGE, Changes
from tests.support.cli import chaser
from tests.support.nginx import nginx
from tests.trappers.crawling import SITE, article, links, web_of

PAGES = {
    "index.html": "<title>Home: all</title><p>See <a href=guide/>it</a> and "
    "<a href=old#top>iron</a>.",
    "guide/index.html": "<p>Of <a href=oak.html>oak</a>, <a href=ash.html>ash</a>, "
    "<a href=../>home</a>.",
    "guide/oak.html": "<p>Oak, and <a href=deep/bark.html>its bark</a>.",
    "guide/ash.html": "<p>Ash.",
    "guide/deep/bark.html": "<p>Bark.",
    "iron.html": "<h1>Iron</h1><p>Hoops.<h2>Rust</h2><p>Red.",
}
FILES = {name.replace(".html", ".md") for name in PAGES}
RULES = """location = /old { return 301 /iron.html; } if (-f $request_filename.down) { return 500; }
    if (-f $request_filename.away) { return 303 /elsewhere.html; }"""


@pytest.fixture
def root(tmp_path):
    (tmp_path / "site/guide/deep").mkdir(parents=True)
    for name, text in PAGES.items():
        (tmp_path / "site" / name).write_text(text)
    return tmp_path / "site"


@pytest.fixture
def url(root):
    with nginx(root, config=RULES) as server:
        yield f"{server.url}/"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def mirror(url, out, *, sitemap=False, accept_changes=False, **settings):
    folder = MarkdownFolder(out, one_site=True, by_sitemap=sitemap)
    engine = Engine(pipeline=[folder], hooks=[folder], max_retries=0, **settings)
    engine.run_sync(no_code_trapper([url], sitemap=sitemap, markdown=MarkdownRows()))
    return folder.finish(engine.stats, accept_changes=accept_changes)


def files(out):
    return {str(path.relative_to(out)): path.read_text() for path in out.rglob("*.md")}


@pytest.mark.slow
def test_the_command_mirrors_a_site_with_links_that_work(url, root, out, tmp_path):
    command = ["crawl", url, "--markdown-dir", out, "--sections", "--recrawl", "--processes=2"]
    result = chaser(*command, "--state", tmp_path / "state")
    assert (result.status, result.out, result.err) == (0, "", "")
    found = files(out)
    assert found.keys() == FILES
    assert found["index.md"] == (
        f'---\nurl: "{url}"\ntitle: "Home: all"\n---\n\n'
        "See [it](guide/index.md) and [iron](iron.md#top).\n"
    )
    assert "[home](../index.md)" in found["guide/index.md"]
    assert found["iron.md"].endswith("# Iron\n\nHoops.\n\n## Rust\n\nRed.\n")
    (root / "guide/ash.html").unlink()
    assert chaser(*command, "--state", tmp_path / "state").status == 0
    assert files(out).keys() == FILES - {"guide/ash.md"}


def test_a_new_pass_changes_only_what_has_changed(url, root, out):
    mirror(url, out)
    before = (out / "index.md").stat().st_mtime_ns
    (root / "guide/oak.html").write_text("<p>Oak, with no bark.")
    (root / "guide/ash.html").unlink()
    assert mirror(url, out) == (True, [])
    found = files(out)
    assert found.keys() == FILES - {"guide/ash.md", "guide/deep/bark.md"}
    assert "no bark" in found["guide/oak.md"] and not (out / "guide/deep").exists()
    assert f"[ash]({url}guide/ash.html)" in found["guide/index.md"]
    assert (out / "index.md").stat().st_mtime_ns == before


def test_a_bad_day_takes_nothing_away(url, root, out):
    mirror(url, out)
    before = files(out)
    (root / "guide/oak.html.down").touch()
    mirror(url, out)
    mirror(url, out, max_pages=1)
    mirror(url, out, max_depth=1)
    (root / "index.html").write_text("<p>Down for maintenance.")
    is_done, [message] = mirror(url, out)
    assert not is_done and "--accept-changes" in message
    assert mirror(url, out, max_items=1) == (False, [message])
    assert files(out) == before
    mirror(url, out, accept_changes=True)
    assert files(out).keys() == {"index.md"}


def test_no_file_of_the_users_is_touched(url, root, out, tmp_path):
    (out / "guide").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    (out / "guide/deep").symlink_to(tmp_path / "elsewhere")
    (out / "iron.md").write_text("mine")
    mirror(url, out)
    for name in ("oak", "ash"):
        (out / f"guide/{name}.md").write_text("edited")
    (root / "guide/ash.html").unlink()
    _, [warning] = mirror(url, out)
    found = files(out)
    assert [found[n] for n in ("iron.md", "guide/oak.md", "guide/ash.md")] == [
        "mine",
        *["edited"] * 2,
    ]
    assert "2 edited files" in warning and not any((tmp_path / "elsewhere").iterdir())
    [iron] = out.glob("iron-*.md")
    assert f"({iron.name}#top)" in found["index.md"]


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("http://a.example/a/b.pdf", "a/b.pdf.md"),
        ("http://a.example/w.php?title=A/B", "w.php-title=A_B.md"),
        ("http://a.example/..%2F..%2Fx.md/con.html", "x.md_/_con.md"),
        ("http://a.example/caf%C3%A9/...", "café/index.md"),
        ("http://b.example:81/", "b.example_81/index.md"),
    ],
)
def test_any_url_has_a_safe_path(url, path):
    assert str(path_for(url, "a.example")) == path


def test_a_link_in_code_stays_as_it_is():
    link = "[a](http://a.example/a_(b))"
    text = file_text(
        "", "", f"`{link}`\n\n```\n{link}\n```\n\n{link}", "x.md", lambda _: "a (b).md"
    )
    assert text.endswith(f"`{link}`\n\n```\n{link}\n```\n\n[a](a%20%28b%29.md)\n")


def test_a_page_goes_when_its_sitemap_drops_it_and_not_when_that_fails(url, root, out):
    def listing(*names):
        entries = "".join(f"<url><loc>{url}{name}.html</loc></url>" for name in names)
        (root / "sitemap.xml").write_text(f"<urlset>{entries}</urlset>")
        mirror(f"{url}sitemap.xml", out, sitemap=True)
        return files(out).keys()

    assert listing("iron", "guide/ash") == {"iron.md", "guide/ash.md"}
    (root / "sitemap.xml.down").touch()
    assert listing("iron") == {"iron.md", "guide/ash.md"}
    (root / "sitemap.xml.down").unlink()
    assert listing("iron") == {"iron.md"}


def test_a_later_versions_folder_is_refused(url, out):
    out.mkdir()
    with closing(sqlite3.connect(out / ".chaser-markdown.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(OutputError, match=r"has format 2 .*upgrade"):
        mirror(url, out)
    assert not files(out)


def test_a_copy_shares_its_canonical_pages_file(url, root, out):
    head, text = "<link rel=canonical href=/iron.html>", "<p>Hoops, and <a href=#rust>rust</a>."
    (root / "iron.html").write_text(head + text)
    (root / "guide/ash.html").write_text(head + text)
    (root / "guide/deep/bark.html").write_text(f"{head}<p>Bark.")
    mirror(url, out)
    assert files(out).keys() == FILES - {"guide/ash.md"}
    assert "[ash](../iron.md)" in files(out)["guide/index.md"]
    (root / "guide/ash.html").write_text(f"{head}<p>Ash.")
    mirror(url, out)
    assert files(out).keys() == FILES


def test_a_page_that_its_wiki_calls_missing_is_gone(url, root, out, tmp_path):
    def changes():
        engine = Engine(pipeline=[Changes("url")], frontier_db=tmp_path / "state", recrawl=True)
        rows = engine.run_sync(no_code_trapper([url], markdown=MarkdownRows()))
        return [(row[CHANGE], row["url"]) for row in rows]

    mirror(url, out)
    changes()
    (root / "guide/ash.html").write_text("<div class='dokuwiki mode_show notFound'>No such topic.")
    assert changes() == [("gone", f"{url}guide/ash.html")]
    mirror(url, out)
    assert files(out).keys() == FILES - {"guide/ash.md"}


MENU = f"<nav>{links('/', '/a', '/b', '/c')}</nav>"
BLOCK = "<title>Blocked</title><h1>Sorry</h1><p>No.<h2>Why?</h2><p>Bots. <a href=/>Home</a>"


def framed(title, *targets):
    return f"<title>{title}</title>{MENU}<main><p>All about {title}. {links(*targets)}</main>"


@pytest.fixture
def day(out):
    pages = {path: framed(path) for path in ("/", "/b", "/c", "/1", "/2", "/3", "/4", "/5", "/6")}
    pages |= {"/a": framed("oak", "/1", "/2", "/3"), "/": framed("home", "/4", "/5", "/6")}

    def run(changed=(), **options):
        return mirror(f"{SITE}/", out, transport=web_of(pages | dict(changed)), **options)

    run()
    return run


@pytest.mark.parametrize(
    "notices",
    [
        {"/a": "<h1>Back soon</h1>"},
        {"/a": BLOCK},
        dict.fromkeys(["/a", "/b"], framed("repairs")),
        {"/a": f"<title>Casks</title>{MENU}<main><p>Temporarily unavailable.</main>"},
    ],
)
def test_a_notice_is_believed_only_if_the_next_pass_agrees(day, out, notices):
    before = files(out)
    is_done, [warning] = day(notices)
    assert is_done and f"{SITE}/a" in warning and files(out) == before
    assert day() == (True, [])
    day(notices)
    assert files(out) == before
    assert day(notices) == (True, [])
    assert "oak" not in files(out)["a.md"] and "1.md" not in files(out)
    assert day() == (True, []) and files(out) == before


def test_a_long_page_that_turns_short_waits_for_a_pass_and_a_rewritten_one_does_not(day, out):
    def saying(text):
        return {"/b": f"<title>Casks</title>{MENU}<main><h1>Casks</h1><p>{text}</main>"}

    for seed in (1, 2):
        assert day(saying(article(seed))) == (True, []) and article(seed) in files(out)["b.md"]
    _, [warning] = day(notice := saying("Sivu ei ole nyt käytössä."))
    assert f"{SITE}/b" in warning and article(2) in files(out)["b.md"]
    assert day(notice) == (True, []) and "Sivu" in files(out)["b.md"]


def test_a_thorough_edit_within_the_sites_frame_comes_at_once(day, out):
    assert day({"/b": framed("iron")}) == (True, []) and "iron" in files(out)["b.md"]
    day({"/a": framed("ash")})  # which may be a notice, so the pages behind it wait
    assert "ash" in files(out)["a.md"] and "1.md" in files(out)
    assert day({"/a": framed("ash")}) == (True, []) and "1.md" not in files(out)


def test_a_page_that_keeps_redirecting_to_another_is_gone_at_the_second_pass(url, root, out):
    mirror(url, out)
    (root / "elsewhere.html").write_text("<p>All pages.")
    (root / "guide/oak.html.away").touch()
    is_done, [warning] = mirror(url, out)
    assert (is_done, files(out).keys()) == (True, FILES | {"elsewhere.md"})
    assert warning.endswith("guide/oak.html")
    assert mirror(url, out) == (True, [])
    assert FILES - files(out).keys() == {"guide/oak.md", "guide/deep/bark.md"}


def test_a_page_that_redirects_to_its_own_text_has_moved(url, root, out):
    mirror(url, out)
    (root / "elsewhere.html").write_text(PAGES["guide/ash.html"])
    (root / "guide/ash.html.away").touch()
    assert mirror(url, out) == (True, [])
    assert FILES ^ files(out).keys() == {"guide/ash.md", "elsewhere.md"}


def test_a_page_that_redirects_to_a_failure_keeps_its_file(url, root, out):
    mirror(url, out)
    (root / "elsewhere.html.down").touch()
    (root / "guide/oak.html.away").touch()
    assert [mirror(url, out), mirror(url, out)] == [(True, [])] * 2
    assert files(out).keys() == FILES


def test_a_site_that_redirects_to_a_notice_loses_no_file(url, root, out):
    mirror(url, out)
    (root / "elsewhere.html").write_text("<p>Back soon.")
    (root / ".away").touch()
    assert [mirror(url, out)[0] for _ in range(3)] == [False] * 3
    assert files(out).keys() >= FILES
