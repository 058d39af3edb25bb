"""What a job tells of what went wrong, and its downloads."""

import csv
import io
import re
import zipfile

import pytest

from tests.api.service import serving
from tests.support.machine import program


def finished(service, **request):
    return service.until(service.start(**request), "finished")


def test_all_failures_can_be_paged_through_by_reason(service, shop):
    path = f"/crawls/{finished(service, urls=[shop.url])['id']}/failures"
    pages = [service.get(path, params={"offset": n, "limit": 20}).json() for n in (0, 20, 10**30)]
    assert (pages[0]["total"], pages[0]["reasons"]) == (36, {"HTTP 404": 31, "HTTP 403": 5})
    failures = {each["url"]: each for page in pages for each in page["failures"]}
    assert len(failures) == 36
    assert {each["source"] for each in failures.values()} == {f"{shop.url}/shelf.html"}
    assert failures[f"{shop.url}/lost"]["redirected_from"] == f"{shop.url}/moved"
    assert service.get(path, params={"reason": "HTTP 403"}).json()["total"] == 5
    text = service.get(f"{path}.csv").content.decode("utf-8-sig")
    assert [row["url"] for row in csv.DictReader(io.StringIO(text))] == list(failures)


def test_failures_are_retried_within_the_limit_and_counted_once(service, shop):
    id = finished(service, urls=[shop.url], fields={"none": "h6"}, max_pages=63)["id"]
    for n in range(10):
        (shop.root / f"gone{n}.html").write_text("<h1>Back</h1>")
    for _ in range(2):
        service.post(f"/crawls/{id}/retry").raise_for_status()
        job = service.until(id, "finished")
        assert job["stats"]["failed"] == {"HTTP 404": 21, "HTTP 403": 5}
        assert (job["total"], job["stats"]["requests_failed"]) == (37, 26)
        assert "'none' is empty" in job["problems"][-1]
    assert len({item["url"] for item in service.items(id)}) == 37
    sound = finished(service, urls=[f"{shop.url}/p1.html"])["id"]
    assert service.post(f"/crawls/{sound}/retry").status_code == 409


@pytest.mark.parametrize(
    ("path", "options", "reason"),
    [
        ("/private", {}, "robots.txt forbids"),
        ("/manual.pdf", {}, "not an HTML page"),
        ("/members/", {}, "wants a password"),
        ("/p1.html", {"each": "article"}, "nothing matches 'article'"),
        ("/p1.html", {"fields": {"price": ".price"}}, "'price' is empty in every item"),
        ("/p1.html", {"sitemap": True}, "not a sitemap"),
    ],
)
def test_an_empty_result_has_its_reason(service, shop, path, options, reason):
    assert reason in " ".join(finished(service, urls=[shop.url + path], **options)["problems"])


def test_a_job_shows_its_request_without_the_password(service, shop):
    url = shop.url.replace("//", "//ann:hunter2@") + "/members/"
    job = finished(service, urls=[url], exclude=["x"], markdown=True)
    masked = url.replace("ann:hunter2", "***")
    assert job["request"] == {"urls": [masked], "exclude": ["x"], "markdown": True}
    assert "Members" in service.items(job["id"])[0]["markdown"]
    failures = service.get(f"/crawls/{job['id']}/failures.jsonl").text
    assert "/members/gone" in failures
    assert "hunter2" not in failures


@pytest.mark.slow
def test_a_page_that_scripts_fill_is_named_and_can_be_rendered(tmp_path, shop):
    (shop.root / "app.js").write_text("root.innerHTML = '<h1>Drawn</h1>'")
    (shop.root / "app.html").write_text("<div id=root></div><script src=app.js></script>")
    request = {"urls": [f"{shop.url}/app.html"], "fields": {"name": "h1"}}
    env = {"CHASER_BROWSER_PATH": program("chromium")}
    with serving(tmp_path / "data", "--allow-private", env=env) as service:
        assert "Automatic rendering" in finished(service, **request)["problems"][-1]
        [item] = service.items(finished(service, **request, render="auto")["id"])
        assert item["name"] == "Drawn"


def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(service, shop):
    texts = ["a;=1+1", 'a;"@x', "a&#9;+1", "a&#10;-1+1", "=1+1", "a; b"]
    (shop.root / "f.html").write_text("".join(f"<p title='{text}'></p>" for text in texts))
    fields = {"x;=y": "::attr(title)"}
    id = finished(service, urls=[f"{shop.url}/f.html"], each="p", fields=fields)["id"]
    text = service.get(f"/crawls/{id}/items.csv").content.decode("utf-8-sig")
    assert all(kept in text for kept in ("a;'=1+1", "a; b"))
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[-=+@]", cell)]
    with zipfile.ZipFile(io.BytesIO(service.get(f"/crawls/{id}/items.xlsx").content)) as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml").decode()
    assert (">a;=1+1<" in sheet, ">=1+1<" in sheet, "<f>" in sheet) == (True, True, False)


def test_max_chars_cuts_sections(service, shop):
    request = {"urls": [shop.url], "max_pages": 1, "max_chars": 100}
    assert service.post("/crawls", json=request).status_code == 422
    rows = service.items(finished(service, sections=True, **request)["id"])
    assert len(rows) > 1
    assert max(len(row["markdown"]) for row in rows) <= 100
