import resource
import signal

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.service import serving
from tests.support.machine import program

pytestmark = pytest.mark.slow

expect.set_options(timeout=30_000)

SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, select, summary")]
    .map((each) => [each.textContent, each.getBoundingClientRect()])
    .filter(([, box]) => box.width && Math.min(box.width, box.height) < 43.5)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
    assert not errors


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    expect(page.locator("[aria-busy]")).to_have_count(0)
    button(page, name).click()


def test_a_job_is_started_watched_and_ended_from_the_page(page, tmp_path, site):
    asked = []
    page.on("request", lambda request: asked.append(request))
    with serving(tmp_path, "--allow-private", "--token", "sesame") as service:
        page.goto(service.url)
        shows(page, "#sign-in", "CHASER_TOKEN")
        page.get_by_label("Token").fill("sésame")
        press(page, "Sign in")
        shows(page, "#error", "not this server's token")
        page.get_by_label("Token").fill(" sesame ")
        press(page, "Sign in")

        press(page, "New crawl")
        page.get_by_label("URLs").fill(f" {site.url}/1000000/0\n\n")
        page.get_by_label("Fields").fill("<b>text</b> = p")
        page.get_by_label("Delay").fill("0.2")
        button(page, "Start").dblclick()

        shows(page, "#now", "Waiting on this host's delay")
        shows(page, "#summary", "1 job, 1 running")
        shows(page, "#request", "<b>text</b> = p")
        shows(page, "#hosts", "127.0.0.1")
        shows(page, "#items", "<img src=x onerror=alert(1)>")
        assert page.locator("main img, #items b, #request b").count() == 0
        page.wait_for_selector("#requests-line[d*=L]", state="attached")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(SMALL_TARGETS) == []

        button(page, "Pause").dblclick(delay=100)
        shows(page, "#status", "paused")
        shows(page, "#figures", "Requests/s–")
        expect(button(page, "Resume")).to_be_focused()
        assert [each.url[-6:] for each in asked if each.method == "POST"][2:] == [
            "crawls",
            "/pause",
        ]
        for name, status in [("Resume", "running"), ("Cancel", "cancelled")]:
            press(page, name)
            shows(page, "#status", status)
        with page.expect_download() as download:
            page.locator("#items-card").get_by_role("link", name="CSV").click()
        assert download.value.path().read_text("utf-8-sig").startswith("url,<b>text</b>")
        press(page, "Remove")
        page.get_by_text("No crawls yet").wait_for()
    shows(page, "#trouble", "The server does not answer")
    assert all(each.url.startswith(service.url) for each in asked)


def test_the_dialog_puts_each_error_beside_its_field_until_it_is_mended(page, service, shop):
    page.goto(service.url)
    press(page, "New crawl")
    page.get_by_text("More options").click()
    page.get_by_label("Markdown").check()
    page.get_by_label("Automatic rendering").check()
    for label, wrong, error, right in [
        ("URLs", "shop", "is not a URL", f"{shop.url}/p1.html"),
        ("Fields", "a = h1\na[] = p", "Two fields are named “a”", ""),
        ("Fields", "url = h1", "has its “url” already", ""),
        ("Fields", "text = p[", "text: ", "name = h1"),
        ("Deny", "x" * 201, "This must have at most 200", "/logout"),
        ("Changes by", "sku", "one of the items' fields: url, name", "name"),
        ("Concurrency", "0", "from 1 to 256", "2"),
    ]:
        control = page.get_by_label(label)
        control.fill(wrong)
        press(page, "Start")
        shows(page, f"#{control.get_attribute('name')}-error", error)
        expect(control).to_be_focused()
        control.fill(right)
        expect(page.locator("#form .error:visible")).to_have_count(0)
    press(page, "Start")
    shows(page, "#items", "# Lamp 1")
    shows(page, "#request", "Deny/logout")
    shows(page, "#request", "Automatic renderingauto")


def test_a_site_behind_a_password_says_how_to_give_it(page, service, shop):
    page.goto(service.url)
    for user, selector, text in [
        ("", "#now", "wants a password"),
        ("ann:hunter2@", "#items", "200"),
    ]:
        press(page, "New crawl")
        page.get_by_label("URLs").fill(shop.url.replace("//", f"//{user}") + "/members/")
        press(page, "Start")
        shows(page, selector, text)
    assert "hunter2" not in page.locator("body").inner_text()


def test_failures_and_items_are_paged_through_and_a_job_retried_and_run_again(page, service, shop):
    id = service.start(urls=[shop.url], fields={"text": "p"}, concurrency=1)
    service.until(id, "finished")
    page.goto(f"{service.url}/#{id}")
    shows(page, "#now", "36 URLs failed")
    page.locator("#failures-card").get_by_label("Last").click()
    shows(page, "#failures-card", "31–36 of 36")
    page.get_by_label("Reason").select_option(label="Failed for HTTP 403 (5)")
    expect(page.locator("#failures li")).to_have_count(5)
    shows(page, "#failures", f"/shut/0linked from {shop.url}/shelf.html")

    page.locator("#items-card").get_by_label("Next").press("Enter")
    button(page, "Item 12").press("Enter")
    shows(page, "#item", "word end10")
    page.keyboard.press("Escape")
    expect(button(page, "Item 12")).to_be_focused()

    (shop.root / "gone0.html").write_text("<p>Back")
    press(page, "Retry failures")
    shows(page, "#now", "35 URLs failed")

    (shop.root / "gone0.html").write_text("<p>Edited")
    press(page, "Run again")
    shows(page, "#changes-card", "0 new, 1 changed, 0 gone")
    shows(page, "#changes", "Back → Edited")


def test_every_job_can_be_reached_and_a_removed_one_is_not_replaced(page, service, shop):
    oldest = service.start(urls=[f"{shop.url}/private"])
    for _ in range(101):
        service.delete(f"/crawls/{service.start(trapper='shop:Numbers')}")
    page.goto(service.url)
    shows(page, "#summary", "102 jobs")
    page.get_by_role("navigation").get_by_label("Last").click()
    page.get_by_role("link", name="/private").click()
    shows(page, "#now.bad", "robots.txt forbids")
    service.delete(f"/crawls/{oldest}?remove=true")
    expect(page.get_by_text("No such job")).to_be_visible()
    expect(button(page, "Remove")).to_be_hidden()


def test_a_server_in_trouble_says_so_in_the_page(page, tmp_path, site):
    with serving(tmp_path, "--allow-private") as service:
        service.until(service.crawl(site, 10**6, download_delay=0.05), total=1)
        page.goto(service.url)
        shows(page, "#status", "running")
        service.process.send_signal(signal.SIGSTOP)
        try:
            shows(page, "#trouble", "stale")
        finally:
            service.process.send_signal(signal.SIGCONT)
        expect(page.locator("#trouble")).to_be_hidden()

        # As on a full disk, no file can grow.
        limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        shows(page, "#now.bad", "Failed: cannot")
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
        press(page, "Resume")
        shows(page, "#status", "running")
    page.locator("#items-card").get_by_role("link", name="CSV").click()
    shows(page, "#items-card", "The server does not answer")


def test_a_job_is_marked_stale_when_the_server_stops_before_its_items_come(page, tmp_path, site):
    with serving(tmp_path, "--allow-private") as service:
        service.until(service.crawl(site, 3), "finished")
        page.route("**/items?*", lambda route: route.abort())
        page.goto(service.url)
        shows(page, "#status", "finished")
        shows(page, "#trouble", "stale")
