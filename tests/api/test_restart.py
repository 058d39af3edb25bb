import json
import shutil

import pytest

from chaser_trio.api.folder import FORMAT
from tests.api.service import serving
from tests.support.cli import chaser
from tests.support.machine import wait_until
from tests.support.sites import links

pytestmark = pytest.mark.slow


def test_a_killed_server_finds_every_job_whole(tmp_path, site):
    with serving(tmp_path, "--allow-private") as service:
        done = service.crawl(site, 5)
        before = service.until(done, "finished")
        paused = service.crawl(site, 40, download_delay=0.1)
        service.post(f"/crawls/{paused}/pause")
        whole = service.crawl(site, 400, download_delay=0.02)
        by_items = service.crawl(site, 10**6, download_delay=0.02, max_items=300)
        by_pages = service.crawl(site, 10**6, download_delay=0.02, max_pages=300)
        busy = (whole, by_items, by_pages)
        served = {id: service.until(id, "running", total=20) and service.items(id) for id in busy}
        service.kill()
    with (tmp_path / "jobs" / whole / "items.jsonl").open("a") as file:
        file.write('{"n": "half a li')

    with serving(tmp_path, "--allow-private") as service:
        assert all(service.job(id)["total"] >= len(served[id]) for id in busy)
        service.until(whole, "running", total=service.job(whole)["total"] + 20)
        service.kill()

    with serving(tmp_path, "--allow-private") as service:
        assert (service.job(done), service.job(paused)["status"]) == (before, "paused")
        service.post(f"/crawls/{paused}/resume")
        for id, size, reason in [
            (paused, 40, "finished"),
            (whole, 400, "finished"),
            (by_items, 300, "max_items"),
            (by_pages, 300, "max_pages"),
        ]:
            job, numbers = service.until(id, "finished"), service.numbers(id)
            assert job["total"] == job["stats"]["items_scraped"] == size
            assert len(numbers) == len(set(numbers)) == size
            assert job["stats"]["finish_reason"] == reason
        assert service.job(whole)["stats"]["requests_ok"] == 400
        assert all(service.items(id)[: len(served[id])] == served[id] for id in busy)


def test_a_stopped_server_commits_and_its_folder_can_move(tmp_path, site):
    rarely = {"CHASER_CHECKPOINT_INTERVAL": "600"}
    with serving(tmp_path / "a", "--allow-private", env=rarely) as service:
        id = service.crawl(site, 150, download_delay=0.03)
        wait_until(lambda: service.job(id)["stats"]["items_scraped"] >= 10, "some items")
        assert service.get(f"/crawls/{id}/items").json() == {"items": [], "total": 0}
    assert service.process.returncode == 0
    shutil.move(tmp_path / "a", tmp_path / "b")
    with serving(tmp_path / "b", "--allow-private", env=rarely) as service:
        assert service.job(id)["total"] >= 10
        service.until(id, "finished")
        assert service.numbers(id) == list(range(150))


def test_pages_that_were_fetched_and_skipped_count_after_a_restart(tmp_path, shop):
    files = [f"file{n}" for n in range(60)]
    for name in files:
        (shop.root / name).write_bytes(b"%PDF-")
    (shop.root / "files.html").write_text(links(*files))
    with serving(tmp_path / "data", "--allow-private") as service:
        id = service.start(urls=[f"{shop.url}/files.html"], max_pages=40, download_delay=0.05)
        wait_until(lambda: service.job(id)["stats"]["skipped"].get("mime type", 0) > 9, "skips")
    with serving(tmp_path / "data", "--allow-private") as service:
        assert service.until(id, "finished")["stats"]["finish_reason"] == "max_pages"
        assert service.get(f"/crawls/{id}/failures?outcome=skipped").json()["total"] == 39


def test_a_damaged_job_does_not_stop_the_server(tmp_path, site):
    with serving(tmp_path, "--allow-private") as service:
        no_record, no_state, sound = (service.crawl(site, 99, download_delay=0.05) for _ in "abc")
        service.until(no_state, total=1)
    (tmp_path / "jobs" / no_record / "job.json").write_text("{")
    (tmp_path / "jobs" / no_state / "state.db").write_text("not a database" * 100)
    with serving(tmp_path, "--allow-private") as service:
        assert [job["id"] for job in service.get("/crawls").json()] == [sound, no_state]
        assert "damaged" in service.until(no_state, "failed")["error"]


def test_a_folder_serves_one_server(service):
    result = chaser("serve", "--port", 0, "--data", service.data)
    assert result.err == f"error: {service.data} is in use by another server\n"


def test_a_newer_folder_is_refused_untouched(tmp_path):
    (tmp_path / "service.json").write_text(json.dumps({"format": FORMAT + 1}))
    result = chaser("serve", "--port", 0, "--data", tmp_path)
    assert (result.status, f"has format {FORMAT + 1}" in result.err) == (2, True)
    assert [file.name for file in tmp_path.iterdir()] == ["service.json"]
