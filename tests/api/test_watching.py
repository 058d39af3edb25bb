"""A job that is left to watch a site."""

import json
import tarfile
import time

import pytest

from tests.api.service import serving
from tests.api.test_passes import again
from tests.no_code.test_extraction import product
from tests.support.destinations import SECRET, closed_port, mailbox, webhook
from tests.support.lamps import lamp_shop
from tests.support.machine import ROOT, wait_until
from tests.support.sites import links

ROWS = {"each": ".lamp", "fields": {"price": ".price", "title": "h3"}, "max_retries": 0}


@pytest.fixture
def lamps():
    with lamp_shop() as shop:
        yield shop


def watch(service, lamps, **options):
    id = service.start(urls=[lamps.url], **ROWS | options)
    service.until(id, "finished")
    return id


def changes(service, id, query=""):
    rows = service.get(f"/crawls/{id}/changes{query}").raise_for_status().json()["items"]
    return [(row["_change"], row.get("title") or row["name"], row["_previous"]) for row in rows]


def edit(service, id, **edits):
    return service.patch(f"/crawls/{id}", json=edits).raise_for_status().json()


def test_the_last_good_pass_stays_on_show_through_a_cancel_an_outage_and_a_redesign(service, lamps):
    id = watch(service, lamps)
    lamps.prices["Oil lamp"] = "9.99"
    job, change = again(service, id), [("changed", "Oil lamp", {"price": "£15.50"})]
    assert (job["key"], job["key_is_found"], changes(service, id)) == (["title"], True, change)
    good = service.items(id)

    def assert_on_show(job, outcome):
        assert (job["outcome"], job["shown_pass"], job["total"]) == (outcome, 2, 6)
        assert (service.items(id), changes(service, id)) == (good, change)

    lamps.answers.clear()
    assert_on_show(service.post(f"/crawls/{id}/rerun").json(), None)
    wait_until(lambda: lamps.asked.count("/") == 3, "the third pass")
    assert_on_show(service.delete(f"/crawls/{id}").json(), "cancelled")
    lamps.answers.set()
    lamps.status = 500
    assert_on_show(again(service, id), "failed")
    lamps.status, lamps.price_class = 200, "cost"
    assert_on_show(job := again(service, id), "suspect")
    assert not any("limit" in each or "--" in each for each in job["problems"])
    assert service.get(f"/crawls/{id}/items?pass=5").json()["items"][0]["price"] is None

    assert job["mend"] == {"each": ".lamp", "fields": {"price": ".cost", "title": "h3"}}
    assert service.post(f"/crawls/{id}/preview", json=job["mend"]).json()["rows"] == good
    edit(service, id, **job["mend"])
    lamps.prices["Oil lamp"] = "8.00"
    assert again(service, id)["shown_pass"] == 6
    assert changes(service, id) == [("changed", "Oil lamp", {"price": "£9.99"})]
    assert changes(service, id, "?pass=2") == change
    passes = service.get(f"/crawls/{id}/passes").json()["passes"]
    outcomes = ["good", "suspect", "failed", "cancelled", "good", "good"]
    assert [each["outcome"] for each in passes] == outcomes

    def prices(title):
        answer = service.get(f"/crawls/{id}/history", params={"item": json.dumps({"title": title})})
        return [(each["pass"], each["item"]["price"]) for each in answer.json()["values"]]

    assert prices("Oil lamp") == [(1, "£15.50"), (2, "£9.99"), (6, "£8.00")]
    assert (prices("Desk lamp"), prices("None")) == ([(1, "£11.50")], [])
    assert service.get(f"/crawls/{id}/history?item=[").status_code == 422
    assert len([*(service.data / "jobs" / id).glob("items*.jsonl")]) == 3


def test_a_field_that_is_added_or_removed_is_no_change_of_the_site(service, lamps):
    id = watch(service, lamps)
    assert edit(service, id, fields={"title": "h3", "n": "b::number"})["pass_number"] == 1
    job = again(service, id)
    assert (job["outcome"], job["changes"], "price" in service.items(id)[0]) == ("good", 0, False)
    lamps.prices["Oil lamp"] = "9.99"
    assert again(service, id)["changes"] == 1
    for wrong in ({"changes": "price"}, {"urls": None}, {"nosuch": None}, {"max_pages": "x"}):
        assert service.patch(f"/crawls/{id}", json=wrong).status_code == 422
    assert "max_retries" not in edit(service, id, max_retries=None)["request"]


def test_a_pass_with_too_few_items_fails(service, lamps):
    id = watch(service, lamps, min_items=6)
    del lamps.prices["Oil lamp"]
    job = again(service, id)
    assert (job["outcome"], job["total"]) == ("failed", 6)
    assert job["problems"] == ["The crawl gave 5 items, and min_items is 6."]


def test_records_need_no_selectors(service, lamps):
    lamps.pages["/list"] = "".join(
        f"<li><a href=/{n}>{name}</a> <b>£{n}.50</b>" for n, name in enumerate(lamps.prices, 1)
    )
    id = service.start(urls=[f"{lamps.url}list"], extract="records")
    assert service.until(id, "finished")["key"] == ["url"]
    lamps.pages["/list"] = lamps.pages["/list"].replace("£1.50", "£1.25")
    again(service, id)
    assert [row[:2] for row in changes(service, id)] == [("changed", "Desk lamp")]


def test_a_product_with_two_urls_is_shown_once_and_their_order_is_no_change(service, lamps):
    lamps.pages["/oil"] = lamps.pages["/sale/oil"] = product("Oil lamp")
    lamps.pages["/all"] = links("/oil", "/sale/oil")
    id = service.start(urls=[f"{lamps.url}all"], extract="products", concurrency=1)
    assert service.until(id, "finished")["total"] == 1
    lamps.pages["/all"] = links("/sale/oil", "/oil")
    assert (again(service, id)["total"], changes(service, id)) == (1, [])
    lamps.pages["/oil"] = lamps.pages["/sale/oil"] = product("Oil lamp", "£4.00")
    assert again(service, id)["total"] == 1
    assert changes(service, id) == [("changed", "Oil lamp", {"price": "5.00"})]


def test_a_preview_learns_selectors_and_obeys_robots_txt(service, lamps):
    def preview(**request):
        return service.post("/preview", json={"urls": [lamps.url]} | request)

    lamps.footer = "<a href=/other>more</a>"
    found = preview(examples={"title": "Oil lamp", "price": "15.50"}).json()
    assert (found["total"], found["key"], found["fields"]["title"]) == (6, ["title"], "h3")
    assert lamps.asked == ["/robots.txt", "/"]
    assert preview(examples={"title": "Torch"}).json()["detail"][0]["loc"] == ["body", "examples"]
    assert "nothing matches '.x'" in preview(each=".x").json()["notes"][0]
    lamps.pages["/robots.txt"], lamps.asked = "User-agent: *\nDisallow: /", []
    assert "robots.txt forbids" in preview().json()["detail"][0]["msg"]
    assert (lamps.asked, service.get("/crawls").json()) == (["/robots.txt"], [])


def test_a_preview_of_products_reads_on_and_asks_for_no_field(service, lamps):
    product = {"@type": "Product", "name": "Oil lamp", "offers": {"price": "15.50"}}
    markup = f"<script type=application/ld+json>{json.dumps(product)}</script>"
    lamps.pages["/oil"] = f"{markup}<h1>Oil lamp</h1><p>£15.50"
    lamps.footer = "<a href=/oil>more</a>"
    found = service.post("/preview", json={"urls": [lamps.url], "extract": "products"}).json()
    assert ([row["price"] for row in found["rows"]], found["notes"]) == (["15.50"], [])


def test_a_closed_port_is_named_as_such(service):
    with closed_port() as port:
        request = {"urls": [f"http://127.0.0.1:{port}/"]}
        assert "Nothing answers" in service.post("/preview", json=request).text
        id = service.start(**request)
        wait_until(lambda: "gave no answer" in (service.job(id)["bottleneck"] or ""), "the cause")


def test_jobs_are_searched_and_an_empty_download_has_its_header(service, lamps):
    id, other = watch(service, lamps, each=".x"), service.start(trapper="shop:Numbers")
    found = service.get("/crawls", params={"q": f"{lamps.server_port} FINISHED"})
    assert ([job["id"] for job in found.json()], found.headers["x-total-count"]) == ([id], "1")
    assert [job["id"] for job in service.get("/crawls?q=numbers").json()] == [other]
    assert service.get(f"/crawls/{id}/items.csv").text == "\ufeffurl,price,title\r\n"


@pytest.mark.slow
def test_arguments_reach_a_trapper_but_do_not_steer_its_crawl(service):
    id = service.start(trapper="shop:Labelled", arguments={"label": "x"})
    service.until(id, "finished")
    assert service.items(id)[0] == {"label": "x"}
    request = {"trapper": "shop:Labelled", "arguments": {"pipeline": "x"}}
    assert service.post("/crawls", json=request).status_code == 422


@pytest.mark.slow
def test_paused_time_is_not_in_the_mean_rate(service, site):
    id = service.crawl(site, 5000, download_delay=0.02)
    service.until(id, total=5)
    service.post(f"/crawls/{id}/pause")
    time.sleep(1)
    service.post(f"/crawls/{id}/resume")
    stats = service.until(id, total=service.job(id)["total"] + 5)["stats"]
    assert stats["requests_sent"] / stats["requests_per_second"] <= stats["elapsed"] - 0.9


@pytest.mark.slow
def test_a_preview_obeys_the_address_guard_and_a_browser_can_sign_out(tmp_path, lamps):
    with serving(tmp_path, "--token", "t") as service:
        service.post("/session", headers={"Authorization": "Bearer t"}).raise_for_status()
        answer = service.post("/preview", json={"urls": [lamps.url]})
        assert (answer.status_code, "private" in answer.text, lamps.asked) == (422, True, [])
        service.delete("/session").raise_for_status()
        assert service.get("/crawls").status_code == 401


@pytest.mark.slow
def test_a_schedule_and_its_alerts_survive_a_kill(tmp_path, lamps, capfd):
    with webhook() as hook, mailbox() as mail:
        flags = tmp_path, "--allow-private", "--notify", hook.address, "--notify", mail.address
        hook.status = 503
        with serving(*flags) as service:
            quiet = watch(service, lamps, notify=False)
            id = watch(service, lamps, schedule="* * * * * *")
            wait_until(lambda: service.job(id)["shown_pass"] > 1, "a scheduled pass")
            lamps.prices["Oil lamp"] = "9.99"
            assert again(service, quiet)["changes"] == 1
            wait_until(lambda: "HTTP 503" in service.get("/overview").text, "a report")
            wait_until(lambda: mail.messages, "a mail")
            assert SECRET not in service.get("/overview").text
            edit(service, id, schedule="0 6 1 1 *", timezone="Asia/Tokyo")
            job = service.until(id, "finished")
            assert job["next_run"].endswith("-12-31T21:00:00Z")
            service.kill()
        file, hook.status = tmp_path / "jobs" / id / "job.json", 200
        file.write_text(json.dumps(json.loads(file.read_text()) | {"due": "2020-12-31T21:00:00Z"}))
        with serving(*flags) as service:
            [message] = wait_until(lambda: hook.messages, "the alert that waited")
            wait_until(
                lambda: service.job(id)["shown_pass"] > job["pass_number"], "the missed pass"
            )
            later = service.until(id, "finished")
    assert (later["pass_number"], later["next_run"]) == (job["pass_number"] + 1, job["next_run"])
    assert "Oil lamp (price: £15.50 → £9.99)" in message["message"]
    assert message["message"].endswith(f"/#{id}") and len(hook.messages) == 1
    logged = capfd.readouterr().err
    assert "alerts wait" in logged and SECRET not in logged


@pytest.mark.slow
def test_a_kill_between_a_pass_and_its_record_loses_no_alert(tmp_path, lamps):
    with serving(tmp_path, "--allow-private") as service:
        file = tmp_path / "jobs" / (id := watch(service, lamps)) / "job.json"
        lamps.prices["Oil lamp"] = "9.99"
        lamps.answers.clear()
        service.post(f"/crawls/{id}/rerun").raise_for_status()
        under_way = file.read_bytes()
        lamps.answers.set()
        service.until(id, "finished")
    file.write_bytes(under_way)
    with (
        webhook() as hook,
        serving(tmp_path, "--allow-private", "--notify", hook.address) as service,
    ):
        job = service.until(id, "finished")
        assert (job["outcome"], job["shown_pass"], job["changes"]) == ("good", 2, 1)
        assert "£9.99" in wait_until(lambda: hook.messages, "the alert")[0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1", "format-2", "monitor-2"])
def test_an_old_folder_gets_its_history(tmp_path, site, name):
    with tarfile.open(ROOT / f"tests/promises/{name}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    # As a proxy, the site answers for the port that the jobs were given.
    with serving(
        tmp_path / "service", "--allow-private", env={"CHASER_PROXY": site.url}
    ) as service:
        jobs = service.get("/crawls?q=finished").json()
        assert jobs
        for job in jobs:
            passes = service.get(f"/crawls/{job['id']}/passes").json()["passes"]
            assert (len(passes), passes[0]["items"]) == (job["pass_number"], job["total"])
            assert len(service.items(job["id"])) == job["total"] > 0
