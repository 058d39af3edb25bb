import pytest

from chaser_trio import Engine, OutputError
from chaser_trio.linkcheck.table import LinkTable
from chaser_trio.linkcheck.trapper import LinkChecker
from chaser_trio.testing import FakePage
from tests.support.nginx import nginx
from tests.trappers.crawling import SITE, cut_short, links, short, web_of

OTHER = "https://other.example"


async def check(web, *, external=True, **settings):
    with LinkTable() as table:
        engine = Engine(transport=web, pipeline=[table], max_retries=0, **settings)
        await engine.run(LinkChecker(SITE, external=external))
        assert not engine.stats.callback_errors + engine.stats.stage_errors
        return report(table), table.counts()


def report(table):
    return {
        short(broken.url): (broken.reason, [short(source) for source, _ in broken.sources])
        for broken in table.broken()
    }


@pytest.mark.anyio
async def test_each_broken_url_is_named_with_every_page_that_holds_it():
    home = "<img src=/a.png><script src=/a.js></script><link rel=stylesheet href=/a.css>"
    pages = {"/": home + links("/a", "/gone", "/gone#x", "/moved", "/away")}
    pages |= {"/a": links("/gone"), "/moved": FakePage.redirect("/gone")}
    pages |= {"/away": FakePage.redirect(OTHER), f"{OTHER}/": FakePage(fault="connect")}
    found, counts = await check(web_of(pages))
    assert found == {
        **dict.fromkeys(["/a.png", "/a.js", "/a.css", "/moved"], ("HTTP 404", ["/"])),
        "/gone": ("HTTP 404", ["/", "/a"]),
        "/away": ("connect", ["/"]),
    }
    assert counts == (8, 0, 6)


@pytest.mark.anyio
@pytest.mark.parametrize("order", [1, -1])
async def test_anchors_are_looked_up_where_a_link_lands(order):
    fine = ["#", "#top", "/a#id", "/a#name", "/a#%C3%A9", "/a#id:~:text=x", "/a#/route"]
    fine += ["/moved#id", "/pinned#any", "/file#page=2"]
    pages = {"/": links(*[*fine, "#no", "/a#ID", "/moved#no"][::order])}
    pages["/a"] = "<p id=id><a name=name></a><b id=é></b>"
    pages |= {"/moved": FakePage.redirect("/a"), "/pinned": FakePage.redirect("/a#id")}
    pages["/file"] = FakePage(b"%PDF-", headers={"Content-Type": "application/pdf"})
    found, counts = await check(web_of(pages), concurrency=1)
    assert found == dict.fromkeys(["/#no", "/a#ID", "/moved#no"], ("missing anchor", ["/"]))
    assert not counts.unchecked


@pytest.mark.anyio
async def test_outside_links_are_checked_and_not_crawled():
    outside = [f"{OTHER}/{path}" for path in ("a", "gone", "secret", "busy")]
    pages = {"/": links(*outside, f"{SITE}:8443/", "http://10.0.0.1/")}
    pages |= {outside[0]: links("/further"), f"{SITE}:8443/": links("/further")}
    pages |= {f"{OTHER}/robots.txt": "User-agent: *\nDisallow: /secret"}
    web = web_of(pages | {outside[3]: FakePage(status=429)})
    found, counts = await check(web)
    assert (found, counts.unchecked) == ({outside[1]: ("HTTP 404", ["/"])}, 3)
    assert not [url for url in web.urls if "further" in url or "10.0.0.1" in url]


@pytest.mark.anyio
async def test_without_external_no_other_host_is_asked():
    web = web_of({"/": links(OTHER, "/away"), "/away": FakePage.redirect(OTHER)})
    found, _ = await check(web, external=False)
    assert not found
    assert {visit.host for visit in web.visits} == {"site.example"}


@pytest.mark.anyio
async def test_the_site_is_where_the_start_url_leads_and_a_dead_one_is_broken():
    pages = {"/": FakePage.redirect(OTHER), f"{OTHER}/": links("/a"), f"{OTHER}/a": links("/b")}
    found, _ = await check(web_of(pages), external=False)
    assert found == {f"{OTHER}/b": ("HTTP 404", [f"{OTHER}/a"])}
    assert (await check(web_of({})))[0] == {"/": ("HTTP 404", [""])}


@pytest.mark.anyio
async def test_rows_from_two_real_servers(tmp_path):
    (tmp_path / "there.html").write_text(links("/never"))
    with nginx(tmp_path) as site, nginx(tmp_path) as other, LinkTable() as table:
        gone = f"{other.url}/gone"
        html = f"<a href={gone}></a><a href={gone}>Gone</a>" + links(f"{other.url}/there.html")
        (tmp_path / "index.html").write_text(html)
        await Engine(pipeline=[table]).run(LinkChecker(site.url))
        row = {"url": gone, "status": 404, "reason": "HTTP 404", "source": f"{site.url}/"}
        assert list(table.rows()) == [row | {"text": "Gone"}]


@pytest.mark.trio
async def test_a_killed_check_resumes_to_the_same_report(tmp_path, autojump_clock):
    pages = {f"/{n}": links(f"/{n + 1}", "/gone", "/0#no") for n in range(12)}
    pages["/"] = links("/0")
    whole, _ = await check(web_of(pages))
    settings = {"frontier_db": tmp_path / "state", "checkpoint_interval": 1.5}
    kills = 0
    while True:
        with LinkTable() as table:
            engine = Engine(transport=web_of(pages, latency=1), pipeline=[table], **settings)
            if not await cut_short(engine, LinkChecker(SITE), seconds=4.7):
                assert report(table) == whole
                break
        kills += 1
    assert kills >= 2
    assert len(whole["/gone"][1]) == 12
    assert (await check(web_of({}), **settings))[0] == whole

    (tmp_path / "state-links").unlink()
    with pytest.raises(OutputError, match="state-links is missing"):
        await check(web_of(pages), **settings)
