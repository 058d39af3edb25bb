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
    assert (job["suspect"], job["total"], job["latest_total"]) == (True, 26, 1)
    assert "25 of 26 known items would be gone" in job["problems"][0]
    job = again(service, id, "accept")
    assert (job["suspect"], job["changes"], len(changes(service, id))) == (False, 25, 25)
    assert service.post(f"/crawls/{id}/accept").status_code == 409


def test_an_item_with_no_key_is_kept_and_counted(service, shop):
    (shop.root / "p1.html").write_text("<p>No name")
    job = service.job(start(service, shop, changes="name"))
    assert (job["total"], len(service.items(job["id"]))) == (26, 26)
    assert job["problems"][0].startswith("1 item had no value")


def test_a_job_that_stopped_at_a_limit_runs_again_only_once(service, shop):
    id = start(service, shop, max_pages=5, download_delay=0.1)
    with ThreadPoolExecutor() as pool:
        statuses = pool.map(lambda _: service.post(f"/crawls/{id}/rerun").status_code, range(2))
    assert sorted(statuses) == [200, 409]
    job = service.until(id, "finished")
    assert (job["pass_number"], job["total"], job["changes"]) == (2, 5, 0)


@pytest.mark.parametrize("limit", ["max_pages", "max_items"])
def test_what_was_read_before_a_limit_is_compared_and_nothing_is_gone(service, shop, limit):
    (shop.root / "index.html").write_text("<h1>Shop</h1><a href=a.html></a><a href=b.html></a>")
    for name in "abcd":
        (shop.root / f"{name}.html").write_text(f"<h1>{name}</h1>")
    id = start(service, shop, concurrency=1, **{limit: 3})
    (shop.root / "a.html").write_text("<h1>A</h1>")
    links = "".join(f"<a href={name}.html></a>" for name in "acd")
    (shop.root / "index.html").write_text(f"<h1>Shop</h1>{links}")
    job = again(service, id)
    assert changes(service, id) == [("changed", "A", {"name": "a"}), ("new", "c", None)]
    assert (job["total"], job["stats"]["finish_reason"]) == (3, limit)
    assert "no item is gone" in job["problems"][0]
    (shop.root / "index.html").write_text("<h1>Shop</h1><a href=a.html></a>")
    again(service, id)
    assert changes(service, id) == [("gone", "b", None), ("gone", "c", None)]


def test_a_retry_that_brings_items_back_leaves_the_net_result(service, shop):
    id = start(service, shop, changes=["url"])
    first = (shop.root / "p1.html").read_text()
    for number in (1, 2, 3):
        (shop.root / f"p{number}.html").unlink()
    assert again(service, id)["changes"] == 3
    (shop.root / "p1.html").write_text(first)
    (shop.root / "p2.html").write_text("<h1>Torch</h1>")
    for _ in range(2):
        job = again(service, id, "retry")
        assert changes(service, id) == [
            ("changed", "Torch", {"name": "Lamp 2"}),
            ("gone", "Lamp 3", None),
        ]
        counts = [job["stats"]["changes"][kind] for kind in ("new", "changed", "gone", "unchanged")]
        assert (job["changes"], counts) == (2, [0, 1, 1, 24])
    assert again(service, id)["changes"] == 0


def test_sections_are_known_by_their_id(service, shop):
    (shop.root / "p1.html").write_text("<h1>Lamp</h1><p>It must be lit.")
    id = service.start(urls=[f"{shop.url.rstrip('/')}/p1.html"], sections=True, changes="id")
    service.until(id, "finished")
    (shop.root / "p1.html").write_text("<h1>Lamp</h1><p>It must NOT be lit.")
    again(service, id)
    [row] = service.get(f"/crawls/{id}/changes").json()["items"]
    assert (row["_change"], [*row["_previous"]]) == ("changed", ["markdown"])


def test_a_shared_key_is_named_and_a_key_may_have_several_fields(service, shop):
    (shop.root / "p1.html").write_text("<h1>Lamp 2</h1>")
    options = {"urls": [shop.url], "fields": {"name": "h1", "url": "a::attr(href)"}}
    (shop.root / "p2.html").write_text("<h1>Lamp 2</h1><a href=p1.html></a>")
    shared, apart = (
        service.until(service.start(**options, exclude=["shelf"], changes=key), "finished")
        for key in ("name", ["name", "url"])
    )
    assert "2 different items have the same 'name'" in shared["problems"][-1]
    assert not any("share" in problem for problem in apart["problems"])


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
