import pytest

from chaser_trio import Engine, OutputError
from chaser_trio.diagnosis import nothing_fetched
from chaser_trio.linkcheck.report import Report
from chaser_trio.linkcheck.table import LinkTable, grouped
from chaser_trio.linkcheck.trapper import LinkChecker
from chaser_trio.testing import FakePage
from tests.support.nginx import nginx
from tests.trappers.crawling import SITE, crawl, cut_short, links, short, web_of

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
        for broken in grouped(table.rows())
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


async def findings(pages, start=SITE, *, max_depth=None, **options):
    """Each URL that a strict check reports, with its reason, and what the web was asked."""
    web = web_of(pages)
    with LinkTable() as table:
        engine = Engine(transport=web, pipeline=[table], max_retries=0, max_depth=max_depth)
        await engine.run(LinkChecker(start, **options))
        assert not engine.stats.callback_errors + engine.stats.stage_errors
        rows = Report(table, strict=True, redirects=True).rows()
        return {short(row["url"]): row["reason"] for row in rows}, web.urls


@pytest.mark.trio
async def test_links_that_no_browser_can_open():
    faults = {
        **dict.fromkeys(["http://", "http://host:80a/", "https://a b/", "//[x"], "invalid URL"),
        **dict.fromkeys(["htp://x", "htps://x", "ttp://x", "mail:a@x"], "misspelt scheme"),
        **dict.fromkeys(["file:///home/a.pdf", r"C:\a.pdf"], "local file"),
        **dict.fromkeys(["localhost:3000", "www.x.example:8080/a"], "missing scheme"),
    }
    fine = ["mailto:a@x", "tel:123", "ftp://x", "vscode://x", "javascript://a b", "data:,", "sms:1"]
    found, _ = await findings({"/": links(*faults, *fine)}, external=False)
    assert sorted(found.values()) == sorted(faults.values())
    assert found["http://host:80a/"] == "invalid URL"


@pytest.mark.trio
async def test_what_styles_load_is_checked():
    sheet = """@import "more.css"; @namespace svg url(/no); /* url(/no) */
        @supports (background: url(/no)) { a { background: URL( 'a\\29.png' ) } }
        a::after { content: "url(/no)"; fill: url(#no); mask: url(data:,); src: url(f.eot?#ie) }
        b { background: image-set("b.png" 1x type("image/png")) }"""
    css = {"Content-Type": "text/css"}
    home = "<link rel=stylesheet href=/s/a.css><style>p{background:url(c.png)}</style>"
    home += f"<p style='background: url(&quot;d.png&quot;)'><link rel=stylesheet href={OTHER}/x>"
    pages = {"/": home + "<link rel=pingback href=/no>", "/s/a.css": FakePage(sheet, headers=css)}
    pages[f"{OTHER}/x"] = FakePage("p { background: url(/no) }", headers=css)
    found, _ = await findings(pages)
    assert set(found) == {"/s/more.css", "/s/a).png", "/s/f.eot?", "/s/b.png", "/c.png", "/d.png"}


@pytest.mark.trio
async def test_redirects_to_missing_anchors_and_for_good():
    pages = {"/": links("/a", "/bad", "/chain#id", "/old", "/now"), "/a": "<p id=id>"}
    pages |= {"/bad": FakePage.redirect("/a#no"), "/chain": FakePage.redirect("/now#gone")}
    pages |= {"/old": FakePage.redirect("/now", status=301), "/now": FakePage.redirect("/a")}
    assert (await findings(pages))[0] == {
        "/bad": "redirects to missing anchor #no",
        "/chain": "redirects to missing anchor #gone",
        "/old": f"moved to {SITE}/now",
    }


@pytest.mark.trio
async def test_what_could_not_be_checked_is_named_with_its_reason():
    challenge = FakePage(status=403, headers={"cf-mitigated": "challenge"})
    pages = {f"{OTHER}/999": FakePage(status=999), f"{OTHER}/wall": challenge, "/wall": challenge}
    pages[f"{OTHER}/aws"] = FakePage("<p>", status=202, headers={"x-amzn-waf-action": "challenge"})
    pages |= {f"{OTHER}/403": FakePage(status=403), "/busy": FakePage(status=429)}
    pages |= {f"{OTHER}/code": "<p>", "/a": links("/deep")}
    scripted = [f"{OTHER}/code#{name}" for name in ("L1-L5", "gid=0")]
    pages["/"] = links(*pages, *scripted, f"{OTHER}/aws#x", "http://10.0.0.1/")
    assert (await findings(pages, max_depth=1))[0] == {
        f"{OTHER}/403": "HTTP 403",
        "/wall": "HTTP 403",
        f"{OTHER}/999": "not checked: turns bots away (HTTP 999)",
        f"{OTHER}/wall": "not checked: turns bots away (HTTP 403)",
        f"{OTHER}/aws": "not checked: turns bots away (HTTP 202)",
        "/busy": "not checked: HTTP 429",
        "/deep": "not checked: depth",
        "http://10.0.0.1/": "not checked: private address",
    }


@pytest.mark.trio
async def test_a_denied_url_is_not_asked_for_even_after_a_redirect():
    pages = {"/": links("/logout?next=1", "/bye", "/shut"), "/bye": FakePage.redirect("/logout")}
    pages["/shut"] = FakePage(status=403)
    found, asked = await findings(pages, deny=["/logout"], accept=[403])
    assert (found, sorted(map(short, asked))) == ({}, ["/", "/bye", "/shut"])


@pytest.mark.trio
@pytest.mark.parametrize("external", [True, False])
async def test_a_site_that_links_only_to_its_twin_is_checked_there(external):
    www = "https://www.site.example"
    pages = {"/": "<img src=/logo.png>" + links(f"{www}/", f"{www}/a"), f"{www}/logo.png": b"x"}
    pages[f"{www}/a"] = links("/gone", "/#no")
    found, _ = await findings(pages, external=external)
    assert found == {f"{www}/gone": "HTTP 404", "/#no": "missing anchor"}


@pytest.mark.trio
@pytest.mark.parametrize("start", ["/", "/robots.txt", "/index.xml"])
async def test_the_pages_of_sitemaps_are_checked(start):
    def listing(root, tag, *paths):
        entries = "".join(f"<{tag}><loc>{SITE}{path}</loc></{tag}>" for path in paths)
        return f"<{root}>{entries}</{root}>".encode()

    pages = {"/": links("/map.xml"), "/robots.txt": f"Sitemap: {SITE}/index.xml".encode()}
    pages["/index.xml"] = listing("sitemapindex", "sitemap", "/map.xml", "/lost.xml")
    pages |= {"/map.xml": listing("urlset", "url", "/orphan", "/gone"), "/orphan": links("/dead")}
    found, _ = await findings(pages, SITE + start, sitemap=True, external=False)
    assert found == dict.fromkeys(["/dead", "/gone", "/lost.xml"], "HTTP 404")


@pytest.mark.trio
async def test_a_missing_sitemap_is_reported():
    assert (await findings({"/": "<p>"}, sitemap=True))[0] == {"/sitemap.xml": "HTTP 404"}


@pytest.mark.trio
async def test_a_later_pass_forgets_the_pages_that_are_no_longer_linked(tmp_path):
    settings = {"frontier_db": tmp_path / "state", "recrawl": True}
    assert (await check(web_of({"/": links("/a"), "/a": links("/gone")}), **settings))[0]
    assert await check(web_of({"/": "<p>"}), **settings) == ({}, (1, 0, 0))


@pytest.mark.anyio
async def test_an_email_address_that_cloudflare_hides_is_no_link():
    hidden = links("/cdn-cgi/l/email-protection", f"{OTHER}/cdn-cgi/l/email-protection#1a7b5a78")
    found, counts = await check(web := web_of({"/": hidden}))
    assert (found, counts.unchecked) == ({}, 0)
    assert (await crawl({"/": hidden})).stats.failed == {}
    assert not [url for url in web.urls if "cdn-cgi" in url]


@pytest.mark.trio
async def test_a_login_page_in_place_of_the_start_is_no_sound_site():
    form = "<form method=post><input name=user><input type=password name=password></form>"
    web = web_of({"/": FakePage.redirect("/login"), "/login": form})
    with LinkTable() as table:
        engine = Engine(transport=web, pipeline=[table])
        await engine.run(LinkChecker(SITE))
        assert [row["reason"] for row in table.unchecked()] == ["not checked: login page"]
    assert "--login" in nothing_fetched(engine.stats)


@pytest.mark.trio
async def test_a_script_may_add_the_sprite_that_an_icon_uses():
    icon = "<svg><use href=#icon /></svg>"
    pages = {"/": f"{icon}<script src=/a.js></script>{links('/a', '#no')}", "/a": icon, "/a.js": ""}
    found, _ = await check(web_of(pages))
    assert found.keys() == {"/#no", "/a#icon"}
