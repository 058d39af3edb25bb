import json
import time

import pytest

from chaser_trio import InvalidRequest, Request
from chaser_trio.net.browser import scrolling
from tests.net.browser.site import Keeper, engine, page
from tests.support.cli import chaser
from tests.support.machine import program

LIST = """<!doctype html><style>li { height: 100px } footer { height: 2000px }
.box { height: 300px; overflow: auto }</style>
<div class="%s"><ul></ul><hr></div><footer></footer><script>
let next = 0, busy
const more = async () => {
    if (busy) return
    busy = true
    const rows = await (await fetch(`/rows?${location.pathname}&${next++}`)).json()
    const list = document.querySelector('ul')
    if (location.pathname == '/recycled' && rows.length) {
        list.style.paddingTop = `${(next - 1) * 2000}px`; list.innerHTML = ''
    }
    list.insertAdjacentHTML('beforeend', rows.map(row => `<li>${row}`).join(''))
    busy = false
}
const observer = new IntersectionObserver(([it]) => it.isIntersecting && more())
observer.observe(document.querySelector('hr'))
</script>"""


def rows(seen):
    path, batch = seen.target.partition("?")[2].split("&")
    batch = int(batch)
    if (path, batch) == ("/broken", 2):
        return page("", 500)
    time.sleep(2 if (path, batch) == ("/slow", 1) else 0)
    is_over = batch >= 3 and path not in ("/endless", "/large")
    padding = "." * 200 * (path == "/large")
    return page(json.dumps([] if is_over else [f"{batch * 20 + n}{padding}" for n in range(20)]))


def numbers(count):
    return [str(number) for number in range(count)]


@pytest.mark.slow
@pytest.mark.trio
async def test_a_list_is_read_to_its_end_or_said_to_be_cut(site):
    paths = ["/slow", "/box", "/once", "/broken", "/recycled", "/large"]
    site.pages |= {path: page(LIST % path[1:]) for path in paths} | {"/rows": rows}
    kept = Keeper(*(site.request(path, scroll=1 if path == "/once" else True) for path in paths))
    await (running := engine(max_body_bytes=10_000, concurrency=3)).run(kept)
    assert kept.shown("/slow") == kept.shown("/box") == kept.shown("/recycled") == numbers(60)
    assert kept.shown("/once") == kept.shown("/broken") == numbers(40)
    assert len(kept.shown("/large")) == 40
    assert {path: it.scroll_cut for path, it in kept.got.items() if it.scroll_cut} == {
        "/broken": "a request for more failed",
        "/large": "max_body_bytes (10,000) was reached",
    }
    assert running.stats.scrolls_cut == 2


ARTICLES = """<!doctype html><div id=app></div><script>
const add = text => app.innerHTML += `<h1>${text}</h1><p style="height: 2000px">${text}`
add('first'); onscroll = () => { onscroll = null; add('next'); history.pushState({}, '', '/next') }
</script>"""


@pytest.mark.slow
@pytest.mark.trio
async def test_auto_scrolls_a_little_and_says_if_there_may_be_more(site, monkeypatch):
    monkeypatch.setattr(scrolling, "UNASKED_TIMES", 4)
    monkeypatch.setattr(scrolling, "UNASKED_SECONDS", 30)  # on a busy machine
    site.pages |= dict.fromkeys(["/list", "/endless"], page(LIST % ""))
    site.pages |= {"/rows": rows, "/article": page(ARTICLES)}
    paths = ["/list", "/endless", "/article"]
    kept = Keeper(*(site.request(path, use_browser=False) for path in paths))
    await (running := engine(render="auto")).run(kept)
    assert (kept.shown("/list"), kept.shown("/endless")) == (numbers(60), numbers(100))
    assert ("--scroll" in kept.got["/endless"].scroll_cut, running.stats.scrolls_cut) == (True, 1)
    assert (kept.shown("/article"), kept.got["/article"].url) == (["first"], f"{site.url}/article")


# Three batches of 20 rows. The path names the way in which each but the first is late.
LATE = """<!doctype html><style>li { height: 100px } .short li { height: 10px }</style>
<h1>Rows</h1><ul></ul><hr><script>
const way = location.pathname.slice(1), list = document.querySelector('ul')
const end = document.querySelector('hr'), sleep = ms => new Promise(it => setTimeout(it, ms))
let next = 0, busy, timer
const more = async () => {
    if (busy || next == 3) return
    busy = true
    if (next && way == 'spinner') end.after(document.createElement('progress'))
    if (next && /asks|spinner|short/.test(way)) await sleep(2000)
    const rows = await (await fetch(`/rows?/${way}&${next}`)).json()
    if (next++ && way == 'shows') await sleep(2000)
    list.insertAdjacentHTML('beforeend', rows.map(row => `<li>${row}`).join(''))
    document.querySelector('progress')?.remove()
    busy = false
    if (way == 'short') { observer.disconnect(); observer.observe(end) }
}
const check = () => end.getBoundingClientRect().top < innerHeight && more()
const observer = new IntersectionObserver(([it]) => it.isIntersecting && more())
list.className = way
more()
if (way == 'debounced') onscroll = () => { clearTimeout(timer); timer = setTimeout(check, 1200) }
else if (way == 'polled') setInterval(check, 1000)
else observer.observe(end)
</script>"""
LATE_PATHS = ["/asks", "/shows", "/slow", "/spinner", "/short", "/debounced", "/polled"]


@pytest.mark.slow
@pytest.mark.trio
@pytest.mark.parametrize("options", [{"use_browser": False}, {"scroll": True}])
async def test_a_batch_that_is_slow_to_come_is_waited_for(site, monkeypatch, options):
    monkeypatch.setattr(scrolling, "UNASKED_SECONDS", 30)  # on a busy machine
    site.pages |= dict.fromkeys(LATE_PATHS, page(LATE)) | {"/rows": rows}
    kept = Keeper(*(site.request(path, **options) for path in LATE_PATHS))
    await (running := engine(render="auto")).run(kept)
    assert {it: kept.shown(it) for it in LATE_PATHS} == dict.fromkeys(LATE_PATHS, numbers(60))
    assert running.stats.scrolls_cut == 0


@pytest.mark.slow
@pytest.mark.trio
async def test_a_list_that_is_not_scrolled_is_given_as_it_is_and_said_to_have_more(site, caplog):
    class Clicker(Keeper):
        async def click(self, page):
            await page.click("li")

    site.pages |= dict.fromkeys(LATE_PATHS, page(LATE)) | {"/rows": rows}
    site.pages |= dict.fromkeys(["/moved", "/late"], page(VIRTUAL))
    site.pages |= {path: page(LIST % path[1:]) for path in ("/box", "/shot", "/clicked")}
    options = {path: {} for path in [*LATE_PATHS, "/box", "/moved", "/late"]}
    options |= {"/shot": {"screenshot": True}, "/clicked": {"interact": "click"}}
    kept = Clicker(*(site.request(path, wait_for="li", **it) for path, it in options.items()))
    await (running := engine()).run(kept)
    assert {path for path, it in kept.got.items() if "--scroll" in it.scroll_cut} == set(options)
    assert all(kept.shown(path) == numbers(20) for path in ("/asks", "/slow", "/box", "/clicked"))
    assert running.stats.scrolls_cut == len(options)
    assert f"scrolling was cut short on {len(options)} pages" in caplog.text


ORDINARY = """<!doctype html><h1>Dune</h1><ul><li>a<li>b<li>c</ul><p>One<p>Two<div>Three</div>
<div>Four</div><div style="height: 3000px"></div><script>
const add = html => document.body.insertAdjacentHTML('beforeend', html)
const list = document.querySelector('ul'), tick = () => setTimeout(tick, 1000)
let n = 0; tick(); onscroll = () => { onscroll = null; %s }</script>"""
REACTIONS = {
    "/button": "add('<button>Up</button>')",
    "/notice": "setTimeout(add, 300, '<p>That is all')",
    "/banner": "add('<div style=position:fixed;left:8px;right:8px><p>Join<p>No, thanks</div>')",
    "/pictures": "add('<img width=50 height=50>'.repeat(5))",
    "/ticker": "add('<hr>'); list.lastChild.textContent = 'd'",
    "/news": "list.insertAdjacentHTML('afterbegin', '<li>x<li>y')",
    "/article": "add('<h1>Next</h1><p>Five<p>Six'); history.pushState({}, '', '/next')",
    "/beacon": "navigator.sendBeacon('/never'); fetch('/missing'); missing()",
    "/leaves": "location = '/elsewhere'",
    "/reloads": "location.reload()",
}


@pytest.mark.slow
@pytest.mark.trio
async def test_what_else_scrolling_brings_raises_no_alarm_and_changes_nothing(site):
    site.pages |= {path: page(ORDINARY % code) for path, code in REACTIONS.items()}
    site.pages["/json"] = page(ORDINARY % "fetch('/books.json')")
    site.pages["/failing"] = page(ORDINARY % "fetch('/rows?/broken&2')")
    site.pages["/rows"] = rows
    paths = [*REACTIONS, "/json", "/failing"]
    kept = Keeper(*(site.request(path, capture_json=True) for path in paths))
    await engine().run(kept)
    for path in paths:
        assert kept.shown(path) == ["a", "b", "c", "One", "Two"]
        assert (kept.got[path].url, list(kept.got[path].fetched_json)) == (site.url + path, [])
    cuts = {path: it.scroll_cut for path, it in kept.got.items() if it.scroll_cut}
    assert cuts == {"/failing": "a request for more failed"}


# Of 50 rows, each way of showing only those in view. Rows 20 to 34 have the same text.
VIRTUAL = """<!doctype html><style>li { height: 50px } ul { margin: 0 }</style>
<h1>Rows</h1><div id=box style="height: 300px; overflow: auto">
<div id=room style="height: 2500px; position: relative"><ul></ul></div></div><p>End</p><script>
const label = n => n >= 20 && n < 35 ? 'same' : n, list = () => room.firstChild
const html = rows => rows.map(n => `<li><b>${label(n)}</b>`).join('')
const moved = rows => {
    list().innerHTML = html(rows); list().style.transform = `translateY(${rows[0] * 50}px)`
}
const ways = {
    moved,
    late: rows => setTimeout(moved, 150, rows),
    remade: rows => room.innerHTML = `<ul style="padding-top: ${rows[0] * 50}px">${html(rows)}`,
    pooled: rows => rows.forEach(n => {
        const row = list().children[n % 8] ?? list().appendChild(document.createElement('li'))
        row.textContent = label(n); row.style = `position: absolute; top: ${n * 50}px`
    }),
}
const show = () => {
    const top = way == 'window' ? Math.max(-room.getBoundingClientRect().top, 0) : box.scrollTop
    const count = way == 'window' ? 20 : 8, first = Math.min(Math.floor(top / 50), 50 - count)
    ;(ways[way] ?? moved)(Array.from({length: count}, (_, n) => first + n))
}
const way = location.pathname.slice(1)
if (way == 'window') box.style = ''
box.onscroll = onscroll = show; show()
</script>"""
TICKER = """<!doctype html><ul></ul><div style="height: 3000px"></div><script>let n = 0
setInterval(() => document.querySelector('ul').innerHTML = `<li>${n++}<li>${n++}<li>${n++}`, 20)
</script>"""


@pytest.mark.slow
@pytest.mark.trio
async def test_a_list_that_recycles_its_rows_gives_them_all(site):
    paths = ["/moved", "/late", "/remade", "/pooled", "/window"]
    site.pages |= dict.fromkeys(paths, page(VIRTUAL)) | {"/ticker": page(TICKER)}
    kept = Keeper(*(site.request(path, scroll=True) for path in [*paths, "/ticker"]))
    await (running := engine(concurrency=3)).run(kept)
    expected = ["same" if 20 <= n < 35 else str(n) for n in range(50)]
    shown = {path: [row.text() for row in kept.got[path].css("li")] for path in paths}
    assert shown == dict.fromkeys(paths, expected)
    assert (len(kept.shown("/ticker")), running.stats.scrolls_cut) == (3, 0)


@pytest.mark.slow
def test_at_the_timeout_an_endless_list_gives_what_it_has(site):
    program("chromium")
    site.pages |= {"/endless": page(LIST % ""), "/rows": rows}
    result = chaser("crawl", f"{site.url}/endless", "--scroll", "--each", "li", "--timeout", 6)
    texts = [row["text"] for row in result.items]
    assert len(texts) > 20 and texts == numbers(len(texts))
    assert "scrolling was cut short on 1 page" in result.err and "timeout (6 s)" in result.err


def test_scroll_is_true_or_a_number():
    assert Request("https://a.example/", scroll=3).use_browser
    for wrong in (-1, 1.5, "end"):
        with pytest.raises(InvalidRequest, match="scroll"):
            Request("https://a.example/", scroll=wrong)
