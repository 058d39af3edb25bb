"""A job that fails too often is stopped."""

import pytest

pytestmark = pytest.mark.slow


def test_a_job_stops_at_max_failures_and_can_try_them_again(service, shop):
    id = service.start(urls=[f"{shop.url}/shelf.html"], max_failures=3, host_concurrency=1)
    stats = service.until(id, "finished")["stats"]
    assert stats["finish_reason"] == "max_failures" and stats["pending"] > 0
    for number in range(30):
        (shop.root / f"gone{number}.html").write_text("<h1>Back</h1>")
    service.post(f"/crawls/{id}/retry").raise_for_status()
    assert service.until(id, "finished")["total"] == 31
