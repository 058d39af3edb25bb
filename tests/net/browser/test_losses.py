"""What a page shows or sends, and could be lost on the way with no error."""

import email

import pytest

from chaser_trio import BrowserPool
from tests.net.browser.site import Keeper, crawl, page, script

pytestmark = [pytest.mark.slow, pytest.mark.trio]

CARDS = """<!doctype html>
<x-card><b slot=name>A &amp; &lt;B></b><i slot=nowhere>unshown</i></x-card>
<div><template shadowrootmode=open><p class=declared>declared</p></template></div>
<script>
const define = (name, html) => customElements.define(name, class extends HTMLElement {
    constructor() { super(); this.attachShadow({mode: 'open'}).innerHTML = html }
})
define('x-title', '<h2><slot></slot></h2>')
define('x-card', `<x-title><slot name=name></slot></x-title><p class=price>9 &lt; 10</p>
    <p class=stock><slot name=stock>none</slot></p><a href=/more>more</a>`)
</script>"""


async def test_open_shadow_roots_are_read_as_they_are_shown(site):
    site.pages["/cards"] = page(CARDS)
    site.pages["/window"] = script("show(`${innerWidth}x${innerHeight}`)")
    requests = site.request("/cards", wait_for=".price"), site.request("/window")
    kept = await crawl(*requests, browser=BrowserPool(viewport=(400, 300)))
    cards = kept.got["/cards"]
    assert cards.css("x-card .price::text").getall() == ["9 < 10"]
    assert cards.css("x-card h2 b::text").getall() == ["A & <B>"]
    assert cards.visible_text == "A & <B> 9 < 10 none more declared"
    assert cards.css("[hidden] i::text").get() == "unshown"
    assert cards.link_urls() == [f"{site.url}/more"]
    assert cards.text.startswith("<!DOCTYPE html>")
    assert kept.shown("/window") == ["400x300"]


UPLOAD = """<form method=post enctype=multipart/form-data action=/posted>
<input type=file name=f multiple><input type=file name=unused><button>go</button></form>
<form method=post enctype=multipart/form-data action=/never-sent id=folder>
<input type=file name=f webkitdirectory></form>
<a onclick="const input = Object.assign(document.createElement('input'), {type: 'file'})
input.onchange = async () => {
    const body = new FormData(); body.append('f', input.files[0])
    await fetch('/fetched', {method: 'POST', body}); this.id = 'sent'
}
input.click()">choose</a>"""


def files_in(seen):
    head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + seen.body).get_payload()
    return {part.get_filename(): part.get_payload(decode=True) for part in parts}


async def test_a_chosen_file_is_sent_whole_or_not_at_all(site, tmp_path):
    files = {"photo.bin": bytes(range(14, 256)) * 5_000, "empty.txt": b""}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    class Uploader(Keeper):
        async def upload(self, page):
            async with page.expect_file_chooser() as chooser:
                await page.click("a")
            await (await chooser.value).set_files(tmp_path / "photo.bin")
            await page.wait_for_selector("#sent")
            await page.set_input_files("[multiple]", [tmp_path / name for name in files])
            await page.click("button")

        async def upload_folder(self, page):
            await page.set_input_files("#folder input", tmp_path)
            await page.evaluate("folder.submit()")
            await page.wait_for_url("**/never-sent")

    site.pages |= {"/a": page(UPLOAD), "/b": page(UPLOAD), "/posted": page("<p>thanks")}
    requests = site.request("/a", interact="upload"), site.request("/b", interact="upload_folder")
    kept = await crawl(*requests, trapper=Uploader)
    assert kept.shown("/a") == ["thanks"]
    assert files_in(*site.asked("/posted")) == files | {"": b""}
    assert files_in(*site.asked("/fetched")) == {"photo.bin": files["photo.bin"]}
    assert "cannot be read from the page" in kept.failed["/b"].detail
    assert not site.asked("/never-sent")


async def test_a_page_that_may_run_no_script_is_not_waited_for(site):
    sandboxed = page("<p>still</p><script>document.write(1)</script>")
    sandboxed[1]["content-security-policy"] = "sandbox"
    site.pages |= dict.fromkeys(["/plain", "/idle", "/selector"], sandboxed)
    kept = await crawl(
        site.request("/plain", screenshot=True),
        site.request("/idle", wait_for="networkidle"),
        site.request("/selector", wait_for="p"),
        browser=BrowserPool(max_pages=1),
        timeout=4.9,  # less than a page is given to settle
    )
    assert kept.shown("/plain") == kept.shown("/idle") == kept.shown("/selector") == ["still"]


async def test_cookies_keep_their_bytes(site):
    class Visitor(Keeper):
        def first(self, response):
            yield response.follow("/page", use_browser=True, callback="second")

        def second(self, response):
            yield response.follow("/after", use_browser=False)

    utf8 = "é€".encode().decode("latin-1")
    site.pages |= {
        "/start": page("", set_cookie=["jar=caf\xe9", f"utf8={utf8}", "n\xe4me=1"]),
        "/page": script(
            "await fetch('/set'); await fetch('/during');"
            "document.cookie = 'copy=' + document.cookie.match(/jar=([^;]*)/)[1]"
        ),
        "/set": page("", set_cookie="sub=\xff\xfe"),
    }
    site.pages["/page"][1]["set-cookie"] = "document=\xa3"
    await crawl(site.request("/start", use_browser=False, callback="first"), trapper=Visitor)
    during, after = (
        set(site.asked(path)[0].headers["cookie"].split("; ")) for path in ("/during", "/after")
    )
    assert during == {"jar=caf\xe9", f"utf8={utf8}", "n\xe4me=1", "document=\xa3", "sub=\xff\xfe"}
    assert after == during | {"copy=caf\xe9"}


async def test_a_flood_of_requests_fails_its_page(site):
    site.pages["/flood"] = script("for (let n = 0; n < 1100; n++) fetch(`/never?${n}`)")
    kept = await crawl(site.request("/flood", wait_for="h1"))
    assert kept.failed["/flood"].detail == "over 1,000 requests are under way"


async def test_a_script_error_is_told_once_if_it_leaves_the_page_empty(site, caplog):
    site.pages["/a"] = site.pages["/b"] = script("show(new Router())")
    site.pages["/whole"] = page("<p>All is here.</p><script>track()</script>")
    await crawl(*map(site.request, ["/a", "/b", "/whole"]))
    assert caplog.text.count("Router is not defined") == 1
    assert "track" not in caplog.text
