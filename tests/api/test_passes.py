"""Running a job again."""

import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.service import serving
from tests.support.machine import ROOT


def again(service, id, command="rerun"):
    service.post(f"/crawls/{id}/{command}").raise_for_status()
    return service.until(id, "finished")


def changes(service, id):
    rows = service.get(f"/crawls/{id}/changes").json()["items"]
    return sorted((row["_change"], row["name"], row["_previous"]) for row in rows)


def start(service, shop, **options):
    id = service.start(urls=[shop.url], fields={"name": "h1"}, exclude=["shelf"], **options)
    assert service.until(id, "finished")["changes"] is None
    return id


def test_each_pass_shows_what_has_changed_since_the_last(service, shop):
    id = start(service, shop, max_pages=30)
    (shop.root / "p1.html").write_text("<h1>Torch</h1><a href=new.html></a>")
    (shop.root / "new.html").write_text("<h1>Candle</h1>")
    (shop.root / "p2.html").unlink()
    job = again(service, id)
    assert (job["pass_number"], job["total"], job["stats"]["requests_ok"]) == (2, 26, 26)
    assert changes(service, id) == [
        ("changed", "Torch", {"name": "Lamp 1"}),
        ("gone", "Lamp 2", None),
        ("new", "Candle", None),
    ]
    assert len(service.get(f"/crawls/{id}/changes.csv").text.splitlines()) == 4
    assert (again(service, id)["changes"], len(service.items(id))) == (0, 26)


def test_the_changes_of_a_suspect_pass_wait_to_be_accepted(service, shop):
    id = start(service, shop, changes="name")
    (shop.root / "index.html").write_text("<h1>Shop</h1>")
    job = again(service, id)
    assert (job["suspect"], job["changes"], job["total"]) == (True, None, 1)
    assert "25 of 26 known items would be gone" in job["problems"][0]
    job = again(service, id, "accept")
    assert (job["suspect"], job["changes"], len(changes(service, id))) == (False, 25, 25)
    assert service.post(f"/crawls/{id}/accept").status_code == 409


def test_an_item_with_no_key_is_kept_and_counted(service, shop):
    (shop.root / "p1.html").write_text("<p>No name")
    job = service.job(start(service, shop, changes="name"))
    assert (job["total"], len(service.items(job["id"]))) == (26, 26)
    assert job["problems"][0].startswith("1 item had no key")


def test_a_job_that_stopped_at_a_limit_starts_anew_and_only_once(service, shop):
    id = start(service, shop, max_pages=5, download_delay=0.1)
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda _: service.post(f"/crawls/{id}/rerun").status_code, range(2))
    assert sorted(statuses) == [200, 409]
    job = service.until(id, "finished")
    assert (job["pass_number"], job["total"], job["changes"]) == (2, 5, None)
    assert "only a whole pass" in job["problems"][0]


@pytest.mark.slow
def test_a_pass_is_made_once_through_kills(tmp_path, shop):
    flags = tmp_path / "data", "--allow-private", "--max-jobs", 1
    with serving(*flags) as service:
        id = start(service, shop, download_delay=0.05)
        (shop.root / "p1.html").write_text("<h1>Torch</h1>")
        service.post(f"/crawls/{id}/rerun").raise_for_status()
        service.kill()
    with serving(*flags) as service:
        service.until(id, total=3)
        service.kill()
    with serving(*flags) as service:
        job = service.until(id, "finished")
        assert (job["stats"]["pass_number"], len(service.items(id))) == (2, 26)
        assert changes(service, id) == [("changed", "Torch", {"name": "Lamp 1"})]


@pytest.mark.slow
def test_a_finished_job_of_format_1_can_be_run_again(tmp_path, site):
    with tarfile.open(ROOT / "tests/promises/format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    # As a proxy, the site answers for the port that the job was given.
    with serving(
        tmp_path / "service", "--allow-private", env={"CHASER_PROXY": site.url}
    ) as service:
        [id] = [job["id"] for job in service.get("/crawls").json() if job["status"] == "finished"]
        assert service.get(f"/crawls/{id}/failures").json()["total"] == 0
        assert (again(service, id)["changes"], service.numbers(id)) == (5, [0, 1, 2, 3, 4])
