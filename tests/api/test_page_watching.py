"""Someone who knows no CSS watches a shop from the page, through good days and bad."""

import re
from html import escape

import pytest
from playwright.sync_api import expect

from tests.api.page import PHONE, button, fits_both_widths, press, shows
from tests.api.service import serving
from tests.support import destinations
from tests.support.machine import free_port, wait_until
from tests.support.nginx import nginx

pytestmark = pytest.mark.slow

NASTY = "<img src=x onerror=alert(1)> Lamp"
NAMES = ["Harbour Lamp", NASTY, "Oak Stool", "Linen Throw", "Copper Kettle", "Slate Tray"]
NAMES += ["Wool Rug", "Glass Carafe", "Pine Shelf", "Clay Vase", "Brass Hook", "Cork Mat"]
BLURB = "Made by hand in a small workshop by the sea, wrapped in paper and sent within {} days."
RULES = "etag off; if_modified_since off; if (-f $document_root/down) { return 503; }"


class Shelf:
    def __init__(self, root):
        self.root, self.price_class = root, "price"
        self.prices = {name: f"£{20 + 3 * n}.50" for n, name in enumerate(NAMES)}
        self.blurbs = dict.fromkeys(NAMES, BLURB.format("three"))
        self.publish()

    def publish(self):
        cards = "".join(
            f"<li class=product><h2>{escape(name)}</h2><b class={self.price_class}>{price}</b>"
            f"<p class=blurb>{self.blurbs[name]}</p>"
            for name, price in self.prices.items()
        )
        text = f"<meta charset=utf-8><title>Shop</title><h1>Shop</h1><ul>{cards}</ul>"
        (self.root / "index.html").write_text(text, "utf-8")


@pytest.fixture
def shelf(tmp_path):
    (root := tmp_path / "site").mkdir()
    shelf = Shelf(root)
    with nginx(root, config=RULES) as server:
        shelf.url = server.url
        yield shelf


@pytest.fixture
def webhook():
    with destinations.webhook() as server:
        yield server


def run_again(page, number, status, by="Run again"):
    press(page, by)
    shows(page, "#passes", f"Pass {number} ")
    shows(page, "#status", status)


def start_watching(page, shelf):
    press(page, "New crawl")
    page.get_by_label("URLs").fill(shelf.url)
    page.get_by_label("Values that I see").check()
    page.get_by_label("Value of title").fill("harbour lamp")
    page.get_by_label("Value of price").fill("99.99")
    press(page, "Preview")
    shows(page, "#examples-error", "99.99")
    page.get_by_label("Value of price").fill("20,50")
    press(page, "Add a value")
    page.keyboard.type("about")
    page.get_by_label("Value of about").fill("Made by hand in a small")
    press(page, "Preview")
    shows(page, "#preview", "12 rows on the first page")
    shows(page, "#preview", f"{NASTY}£23.50")
    page.get_by_label("How often").select_option(label="Every day")
    page.get_by_label("At", exact=True).fill("07:30")
    fits_both_widths(page, "1-form")
    press(page, "Start")


def test_a_shop_is_watched_through_a_price_change_an_outage_a_restart_and_a_redesign(
    page, tmp_path, shelf, webhook
):
    flags = ["--allow-private", "--notify", webhook.address]
    options = {"port": free_port(), "env": {"CHASER_MAX_RETRIES": "0"}}
    next_run = re.compile("Next run(Today|Tomorrow), 0?7:30")

    def alerted(text):
        wait_until(lambda: text in str(webhook.messages), f"an alert of {text}")

    with serving(tmp_path / "data", *flags, **options) as service:
        page.goto(service.url)
        start_watching(page, shelf)
        shows(page, "#status", "finished")
        shows(page, "#watch", "Europe/Paris")
        shows(page, "#watch", next_run)
        shows(page, "#items-card", "Known by title")

        shelf.prices["Harbour Lamp"] = "£17.95"
        shelf.blurbs[NASTY] = BLURB.format("ten")
        shelf.publish()
        run_again(page, 2, "finished")
        shows(page, "#changes-card", "0 new, 2 changed, 0 gone")
        shows(page, "#changes", "£20.50 → £17.95")
        alerted("£17.95")
        fits_both_widths(page, "2-changed")
        page.set_viewport_size(PHONE)
        for text in ("£17.95", "ten"):
            marked = page.locator("#changes ins", has_text=text)
            marked.scroll_into_view_if_needed()
            expect(marked).to_be_in_viewport(ratio=0.9)
        assert page.locator("main img").count() == 0
        assert destinations.SECRET not in page.content()

        (shelf.root / "down").touch()
        run_again(page, 3, "failed")
        shows(page, "#now.bad", "the last good pass")
        shows(page, "#items", "Harbour Lamp£17.95")
        alerted("503")
        fits_both_widths(page, "3-outage")
        (shelf.root / "down").unlink()

        service.kill()
        press(page, "Run again")
        shows(page, "#action-error", "The server does not answer")

    with serving(tmp_path / "data", *flags, **options):
        expect(page.locator("#action-error")).to_be_hidden()
        shows(page, "#watch", next_run)
        shows(page, "#items", "Harbour Lamp£17.95")

        shelf.price_class = "cost"
        shelf.publish()
        run_again(page, 4, "suspect")
        shows(page, "#mends", ".price → .cost")
        shows(page, "#mend-preview", "Harbour Lamp£17.95")
        shows(page, "#items", "Harbour Lamp£17.95")
        expect(page.locator("#now")).not_to_contain_text("limit")
        alerted("mend it")
        fits_both_widths(page, "4-redesign")
        press(page, "Accept as it is…")
        shows(page, "#question", "Harbour Lamp")
        fits_both_widths(page, "5-accept")
        press(page, "Go back")

        shelf.prices["Harbour Lamp"] = "£19.00"
        del shelf.prices["Cork Mat"]
        shelf.publish()
        run_again(page, 5, "finished", by="Mend and run again")
        shows(page, "#changes-card", "0 new, 1 changed, 1 gone")
        expect(page.locator("#mend")).to_be_hidden()
        outcomes = page.locator("#passes .status")
        expect(outcomes).to_have_text(["good", "suspect", "failed", "good", "good"])
        fits_both_widths(page, "6-mended")

        press(page, "Pass 2: 2 changed")
        shows(page, "#changes", "£20.50 → £17.95")
        press(page, "Back to the latest")
        press(page, "Harbour Lamp")
        expect(page.get_by_role("img", name="price, between £17.95 and £20.50")).to_be_visible()
        values = page.locator("#item-history li > span")
        expect(values).to_have_text(["£17.95 → £19.00", "£20.50 → £17.95", "£20.50"])
        fits_both_widths(page, "7-item")


def test_a_suspect_pass_is_accepted_only_after_asking(page, service, shelf):
    id = service.start(urls=[shelf.url], each=".product", fields={"title": "h2", "price": ".price"})
    service.until(id, "finished")
    page.goto(service.url)
    shelf.prices = dict.fromkeys(NAMES, "")
    shelf.publish()
    run_again(page, 2, "suspect")
    expect(button(page, "Mend and run again")).to_be_hidden()
    press(page, "Accept as it is…")
    shows(page, "#question", "price is empty")
    page.keyboard.press("Escape")
    assert service.job(id)["suspect"]

    press(page, "Edit the job")
    page.get_by_label("Values that I see").check()
    page.get_by_label("Value of title").fill("Oak Stool")
    press(page, "Save and run again")
    shows(page, "#examples-error", "Type a value of “price” too")
    press(page, "Close")

    press(page, "Accept as it is…")
    press(page, "Accept")
    shows(page, "#changes-card", "12 changed")
    shows(page, "#changes", "£20.50 → nothing")


def test_a_redesign_is_mended_by_typing_the_values_again(page, service, shelf):
    id = service.start(urls=[shelf.url], each=".product", fields={"title": "h2", "price": ".price"})
    service.until(id, "finished")
    page.goto(service.url)
    shelf.price_class, shelf.prices["Oak Stool"] = "cost", "£1.25"
    shelf.publish()
    run_again(page, 2, "suspect")
    press(page, "Edit the job")
    page.get_by_label("Values that I see").check()
    page.get_by_label("Value of title").fill("Oak Stool")
    page.get_by_label("Value of price").fill("1.25")
    run_again(page, 3, "finished", by="Save and run again")
    shows(page, "#changes-card", "0 new, 1 changed, 0 gone")


def test_a_cancelled_pass_leaves_the_last_good_items_and_can_run_again(page, service, site):
    service.until(id := service.crawl(site, 3), "finished")
    service.patch(f"/crawls/{id}", json={"download_delay": 600}).raise_for_status()
    page.goto(service.url)
    press(page, "Run again")
    press(page, "Cancel")
    press(page, "Cancel the pass")
    shows(page, "#status", "cancelled")
    shows(page, "#now", "the last good pass")
    expect(page.locator("#items button")).to_have_count(3)
    press(page, "Run again")
    shows(page, "#about", "pass 3")


@pytest.mark.parametrize(
    ("texts", "heights"),
    [
        (["£1,299", "£999.50", "£1,149.25"], [0, 100, 50]),
        (["1.299,50 €", "299,50 €", "799,5 €"], [0, 100, 50]),
        (["-2", "2", "0.000"], [100, 0, 50]),
        (["2026-01-02", "2026-03-04"], None),
        (["3 of 5", "4 of 5"], None),
    ],
)
def test_only_numbers_get_a_chart_however_they_are_written(page, service, texts, heights):
    page.goto(service.url)
    script = """async (texts) => {
        const { trend } = await import("/static/trend.js");
        const [chart] = trend("n", texts.map((text, n) => ({ text, time: `202${n}-01-01` })));
        const dots = chart?.querySelector(".dots").getAttribute("d");
        return dots?.match(/[\\d.]+(?=h)/g).map(Number);
    }"""
    assert page.evaluate(script, texts) == heights
