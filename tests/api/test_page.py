import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.service import serving
from tests.support.machine import program

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser.new_page(http_credentials={"username": "", "password": "sesame"})
        browser.close()


def shows(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text, timeout=60_000)


def test_a_job_is_started_watched_and_ended_from_the_page(page, tmp_path, site):
    errors, asked = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    with serving(tmp_path, "--allow-private", "--token", "sesame") as service:
        page.goto(service.url)
        page.get_by_role("button", name="New crawl").click()
        page.get_by_label("URLs").fill(f" {site.url}/1000000/0\n\n")
        page.get_by_label("Fields").fill("text=p[")
        page.get_by_label("Delay").fill("0.2")
        page.get_by_role("button", name="Start").click()
        shows(page, "#refusal", "fields.text")
        page.get_by_label("Fields").fill("<b>text</b> = p")
        page.get_by_role("button", name="Start").click()

        shows(page, "#now", "Waiting on this host's delay")
        shows(page, "#hosts", "127.0.0.1")
        shows(page, "#items", "<img src=x onerror=alert(1)>")
        assert page.locator("#items img, #items b").count() == 0
        page.wait_for_selector("#requests-line[d*=L]", state="attached")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        for button, status in [("Pause", "paused"), ("Resume", "running"), ("Cancel", "cancelled")]:
            page.get_by_role("button", name=button).click()
            shows(page, "#status", status)
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert download.value.path().read_text("utf-8-sig").startswith("url,<b>text</b>")
        page.get_by_role("button", name="Remove").click()
        page.get_by_text("No crawls yet").wait_for()
    shows(page, "#trouble", "The server does not answer")
    assert not errors
    assert all(url.startswith(service.url) for url in asked)
