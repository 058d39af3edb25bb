import resource
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from chaser_trio.cli.practice.server import practice_site
from tests.api.page import button, fits_both_widths, press, shows
from tests.api.service import serving

pytestmark = pytest.mark.slow


@contextmanager
def frozen(service):
    service.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)


def new_crawl(page, urls, kind="Pages, or CSS"):
    press(page, "New crawl")
    page.get_by_label("URLs").fill(urls)
    page.get_by_label(kind).check()
    page.get_by_text("More options").click()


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

        new_crawl(page, f" {site.url}/1000000/0\n\n")
        page.get_by_label("Fields").fill("<b>text</b> = p")
        page.get_by_label("Delay").fill("0,2")
        button(page, "Start").dblclick()

        shows(page, "#now", "to go easy on this site")
        shows(page, "#summary", "1 job, 1 running")
        shows(page, "#request", "<b>text</b> = p")
        shows(page, "#request", "Delay, s0.2")
        shows(page, "#hosts", "127.0.0.1")
        shows(page, "#items", "<img src=x onerror=alert(1)>")
        assert page.locator("main img, #items b, #request b").count() == 0
        page.wait_for_selector("#requests-line[d*=L]", state="attached")
        fits_both_widths(page, "running")

        place = button(page, "Pause").bounding_box()
        for _ in range(2):  # too slowly for the browser to call it a double click
            page.mouse.click(place["x"] + 20, place["y"] + 10)
            page.wait_for_timeout(550)
        shows(page, "#status", "paused")
        shows(page, "#figures", "Requests/s–")
        expect(button(page, "Resume")).to_be_focused()
        assert [each.url[-6:] for each in asked if each.method == "POST"][2:] == [
            "crawls",
            "/pause",
        ]
        press(page, "Resume")
        shows(page, "#status", "running")
        press(page, "Cancel")
        press(page, "Cancel the pass")
        shows(page, "#status", "cancelled")
        with page.expect_download() as download:
            page.locator("#items-card").get_by_role("link", name="CSV").click()
        assert download.value.path().read_text("utf-8-sig").startswith("url,<b>text</b>")
        press(page, "Remove")
        press(page, "Remove for good")
        page.get_by_text("No crawls yet").wait_for()
        press(page, "Sign out")
        page.get_by_label("Token").fill("sesame")
        with frozen(service):
            press(page, "Sign in")
            shows(page, "#error", "The server does not answer")
        press(page, "Sign in")
        page.get_by_text("No crawls yet").wait_for()
    shows(page, "#trouble", "The server does not answer")
    assert all(each.url.startswith(service.url) for each in asked)


def test_the_dialog_puts_each_error_beside_its_field_until_it_is_mended(page, service, shop):
    page.goto(service.url)
    new_crawl(page, "")
    page.get_by_label("Markdown").check()
    page.get_by_label("Automatic rendering").check()
    for label, wrong, error, right in [
        ("URLs", f"{shop.url}/my page", "has a space", ""),
        ("URLs", "shop", "is not a URL", f"{shop.url}/p1.html"),
        ("Fields", "a = h1\na[] = p", "Two fields are named “a”", ""),
        ("Fields", "url = h1", "has its “url” already", ""),
        ("Fields", "text = p[", "text: ", "name = h1"),
        ("Deny", "x" * 201, "This must have at most 200", "/logout"),
        ("Changes by", "sku", "one of the items' fields: url, name", "name"),
        ("Delay", "soon", "a number from 0 to 3,600", ""),
        ("Most pages", "1,5", "a whole number", "1,000"),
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
    shows(page, "#request", "Most pages1000")
    shows(page, "#request", "Automatic renderingauto")

    press(page, "New crawl")
    page.get_by_text("More options").click()
    expect(page.get_by_label("Deny")).to_be_empty()
    page.get_by_label("Allow").fill("/p1")
    press(page, "Close")
    press(page, "New crawl")
    shows(page, "summary", "More options Allow")


def test_an_error_goes_only_with_a_change_that_could_mend_it(page, service, shop):
    page.goto(service.url)
    new_crawl(page, f"{shop.url}/p1.html, {shop.url}/p2.html {shop.url}/p3.html")
    page.get_by_label("Changes by").fill("name")
    press(page, "Start")
    shows(page, "#changes-error", "one of the items' fields")
    page.get_by_label("Markdown").check()
    expect(page.locator("#changes-error")).to_be_visible()
    page.get_by_label("Fields").fill("name = h1[")
    expect(page.locator("#changes-error")).to_be_hidden()
    press(page, "Start")
    shows(page, "#fields-error", "name: ")
    assert "DELIM" not in page.locator("#fields-error").inner_text()

    page.get_by_label("Fields").fill("name = h1")
    page.get_by_label("How often").select_option(label="By a cron line")
    page.get_by_label("Cron line", exact=True).fill("61 * * * *")
    press(page, "Start")
    expect(page.locator("#schedule-error")).to_be_visible()
    page.get_by_label("How often").select_option(label="Once")
    press(page, "Start")
    shows(page, "#items", "Lamp 3")
    shows(page, "#figures", "Items3Failed0")


def test_the_practice_site_gives_products_and_all_of_its_endless_list(page, service):
    page.goto(service.url)
    with practice_site() as url:
        new_crawl(page, url.removeprefix("http://"), "Products")
        press(page, "Preview")
        shows(page, "#preview", "The Quiet Harbour")
        press(page, "Start")
        shows(page, "#status", "finished")
        shows(page, "#figures", "Items12")
        expect(page.locator("#now")).not_to_contain_text("selector")
        fits_both_widths(page, "products")

        new_crawl(page, f"{url}app/")
        page.get_by_label("Each", exact=True).fill(".book")
        page.get_by_label("Most pages").fill("1")
        page.get_by_label("Automatic rendering").check()
        press(page, "Start")
        shows(page, "#name", "/app")
        shows(page, "#figures", "Items12")


def test_an_edit_keeps_what_the_form_cannot_show(page, service, shop):
    url = shop.url.replace("//", "//ann:hunter2@") + "/members/"
    id = service.start(urls=[url], max_depth=0, exclude=["/x"], schedule="15 7 * * 0")
    before = service.until(id, "finished")["request"]
    page.goto(service.url)
    press(page, "Edit")
    expect(page.get_by_label("At", exact=True)).to_have_value("07:15")
    page.get_by_label("How often").select_option(label="Once")
    page.get_by_label("Fields").fill("name = h1")
    press(page, "Save")
    expect(page.locator("#watch")).to_be_hidden()
    del before["schedule"]
    assert service.job(id)["request"] == before | {"fields": {"name": "h1"}}
    press(page, "Run again")
    shows(page, "#items", "Members")


def test_a_site_behind_a_password_says_how_to_give_it(page, service, shop):
    page.goto(service.url)
    for user, selector, text in [
        ("", "#now", "wants a password"),
        ("ann:hunter2@", "#items", "200"),
    ]:
        new_crawl(page, shop.url.replace("//", f"//{user}") + "/members/")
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
    page.get_by_role("navigation").get_by_role("link").last.scroll_into_view_if_needed()
    page.get_by_role("navigation").get_by_label("Next").click()
    shows(page, "#jobs-pager", "21–40 of 102")
    expect(page.get_by_role("navigation").get_by_role("link").first).to_be_in_viewport()
    page.get_by_label("Search jobs").fill("private")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(1)
    shows(page, "#jobs", "Today, ")
    page.get_by_role("link", name="/private").click()
    shows(page, "#now.bad", "robots.txt forbids")
    assert "/private" in page.title()
    service.delete(f"/crawls/{oldest}?remove=true")
    expect(page.get_by_text("No such job")).to_be_visible()
    expect(button(page, "Remove")).to_be_hidden()


def test_a_server_in_trouble_says_so_in_the_page(page, tmp_path, site):
    with serving(tmp_path, "--allow-private") as service:
        service.until(service.crawl(site, 10**6, download_delay=0.05), total=1)
        page.goto(service.url)
        shows(page, "#status", "running")
        with frozen(service):
            new_crawl(page, f"{site.url}/1/0")
            press(page, "Start")
            shows(page, "#form-trouble", "The server does not answer")
            shows(page, "#trouble", "stale")
        shows(page, "#summary", "2 jobs")
        expect(page.locator("#trouble")).to_be_hidden()
        page.get_by_role("link", name="/1000000/0").click()

        page.route("**/pause", lambda route: route.abort())
        press(page, "Pause")
        shows(page, "#action-error", "The server does not answer")
        expect(page.locator("#action-error")).to_be_hidden()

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
