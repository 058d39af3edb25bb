import csv
import io

import pytest

from tests.api.service import NASTY, serving
from tests.support.machine import wait_until

ENDLESS = 10**6


def test_a_job_with_no_code_gives_its_items_in_pages(service, site):
    id = service.crawl(site, 25)
    job = service.until(id, "finished")
    assert (job["total"], job["stats"]["requests_ok"], job["error"]) == (25, 25, None)
    assert service.numbers(id) == list(range(25))
    everything = service.items(id)
    for offset in (0, 1, 20, 25, 10**30):
        page = service.get(f"/crawls/{id}/items", params={"offset": offset, "limit": 7}).json()
        assert page == {"items": everything[offset : offset + 7], "total": 25}


def test_a_page_of_large_items_is_cut_short(service):
    id = service.start(trapper="shop:Bulky", max_pages=1)
    service.until(id, "finished")
    page = service.get(f"/crawls/{id}/items").json()
    assert (len(page["items"]), page["total"], len(service.items(id))) == (41, 50, 50)


def test_csv_keeps_scraped_text_from_running_as_a_formula(service, site):
    id = service.crawl(site, 1, fields={"text": "p", "none[]": "b"})
    service.until(id, "finished")
    text = service.get(f"/crawls/{id}/items.csv").content.decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [
        ["url", "text", "none"],
        [f"{site.url}/1/0", f"'{NASTY}", "[]"],
    ]


def test_exclude_is_plain_text_and_not_a_pattern(service, site):
    id = service.crawl(site, 7, exclude=["/7/2", ".*", "("])
    service.until(id, "finished")
    assert service.numbers(id) == [0, 1, 3, 4]


def test_a_trapper_brings_its_pipeline_and_hooks(service):
    id = service.start(trapper="shop:Equipped", concurrency=8)
    service.until(id, "finished")
    assert service.numbers(id) == [0, 1, 2, 4]
    assert {item["via"] for item in service.items(id)} == {"hook"}


@pytest.mark.parametrize(
    ("trapper", "error"),
    [
        ("Broken", "RuntimeError: no answer from postgresql://***@db.example/shop"),
        ("Exits", "SystemExit: enough"),
    ],
)
def test_a_failure_touches_no_other_job(service, site, trapper, error):
    other = service.crawl(site, ENDLESS, download_delay=0.02)
    assert service.until(service.start(trapper=f"shop:{trapper}"), "failed")["error"] == error
    service.until(other, "running", total=service.job(other)["total"] + 1)


def test_a_failed_job_can_be_resumed(service):
    id = service.start(trapper="shop:FailsOnce")
    service.until(id, "failed")
    service.post(f"/crawls/{id}/resume").raise_for_status()
    job = service.until(id, "finished")
    assert (job["total"], job["error"]) == (5, None)


def test_jobs_past_the_limit_wait_and_a_paused_one_gives_up_its_slot(service, site):
    first, second, third = (service.crawl(site, ENDLESS, download_delay=0.02) for _ in range(3))

    def statuses():
        return [job["status"] for job in reversed(service.get("/crawls").json())]

    assert statuses() == ["running", "running", "pending"]
    service.post(f"/crawls/{first}/pause")
    assert statuses() == ["paused", "running", "running"]
    service.post(f"/crawls/{first}/resume")
    assert statuses() == ["pending", "running", "running"]
    service.delete(f"/crawls/{second}")
    assert statuses() == ["running", "cancelled", "running"]
    for id in (first, third):
        service.until(id, total=service.job(id)["total"] + 1)


def test_a_paused_job_sends_nothing(service, site):
    id, clock = (service.crawl(site, ENDLESS + n, download_delay=0.02) for n in (1, 2))
    service.until(id, total=1)
    service.post(f"/crawls/{id}/pause")

    def is_still():
        stats = service.job(id)["stats"]
        return stats["limited_by"] == "pause" and not stats["in_flight"]

    wait_until(is_still, "the pause")
    site.asked.clear()
    wait_until(lambda: len(site.asked) > 10, "the other job's requests")
    assert not [path for path in site.asked if path.startswith(f"/{ENDLESS + 1}/")]
    assert service.job(clock)["status"] == "running"


def test_cancel_keeps_the_items_and_remove_leaves_nothing(service, site):
    id = service.crawl(site, ENDLESS, download_delay=0.01)
    seen = service.until(id, total=3)["total"]
    job = service.delete(f"/crawls/{id}").json()
    assert job["status"] == "cancelled"
    assert len(service.items(id)) == job["total"] == job["stats"]["items_scraped"] >= seen
    assert [service.post(f"/crawls/{id}/{c}").status_code for c in ("pause", "resume")] == [409] * 2
    assert f'chaser_items_scraped_total{{job="{id}"}}' in service.get("/metrics").text

    service.delete(f"/crawls/{id}?remove=true")
    assert service.get(f"/crawls/{id}").status_code == 404
    assert id not in service.get("/metrics").text
    assert not list(service.data.glob("jobs/*"))


@pytest.mark.slow
def test_a_job_says_what_limits_it(service, site):
    slow, clogged = (
        service.crawl(site, 9, download_delay=600),
        service.start(trapper="shop:Clogged"),
    )
    wait_until(lambda: "go easy on this site" in service.job(slow)["bottleneck"], "the delay")
    wait_until(lambda: "can be saved" in service.job(clogged)["bottleneck"], "the pipeline")


def test_a_password_in_a_seed_is_never_shown(service, site):
    url = site.url.replace("//", "//ann:hunter2@")
    id = service.start(urls=[f"{url}/1/0", f"{url}/missing"])
    assert service.until(id, "finished")["stats"]["recent_failures"]
    refusal = service.post("/crawls", json={"urls": ["ftp://ann:hunter2@shop.example/"]})
    for answer in (service.get("/crawls"), service.get(f"/crawls/{id}/items"), refusal):
        assert "hunter2" not in answer.text


def test_json_that_is_sent_as_a_form_is_told_its_content_type(service):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = service.post("/crawls", content='{"trapper": "shop:Numbers"}', headers=form)
    assert (answer.status_code, "Content-Type: application/json" in answer.text) == (422, True)


@pytest.mark.slow
def test_a_trappers_own_log_lines_name_their_job(tmp_path, capfd):
    with serving(tmp_path) as service:
        id = service.start(trapper="shop:Talks")
        service.until(id, "finished")
    assert f"warning: opening time (job={id})" in capfd.readouterr().err


@pytest.mark.parametrize("trapper", ["shop:OwnLog", "shop:Frozen"])
def test_a_trapper_whose_log_cannot_be_bound_runs(service, trapper):
    id = service.start(trapper=trapper)
    wait_until(lambda: service.job(id)["ended"], "the end of the job")
    assert (service.job(id)["error"], service.job(id)["total"]) == (None, 5)


@pytest.mark.slow
def test_a_job_can_be_cancelled_while_its_trapper_opens(tmp_path, capfd):
    with serving(tmp_path) as service:
        id = service.start(trapper="shop:NeverOpens")
        wait_until(lambda: "opening" in capfd.readouterr().err, "the trapper's open")
        assert service.delete(f"/crawls/{id}").json()["status"] == "cancelled"
