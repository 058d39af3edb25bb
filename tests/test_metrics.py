import subprocess

import pytest
from prometheus_client import CollectorRegistry

from chaser_trio import Engine, Stats, Trapper
from chaser_trio.metrics import ChaserMetrics
from chaser_trio.testing import FakePage, FakeWeb
from tests.support.machine import program

PAGES = {
    "https://shop.example/good": FakePage("12345", latency=0.2),
    "https://shop.example/gone": FakePage(status=410),
    "https://shop.example/slow": FakePage(fault="timeout"),
}


async def crawl(metrics, name="shop"):
    engine = Engine(metrics=metrics, job_name=name, transport=FakeWeb(PAGES), max_retries=0)
    await engine.run(Trapper(start_urls=list(PAGES), parse=lambda response: [{"a": 1}, {"a": 2}]))


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(f"chaser_{name}", {"job": "shop", **labels})


@pytest.mark.trio
@pytest.mark.parametrize("runs", [1, 3])
async def test_counters_add_up_over_the_runs_of_a_job(autojump_clock, runs):
    metrics = ChaserMetrics()
    for _ in range(runs):
        await crawl(metrics)
    for result in ("ok", "timeout", "error"):
        assert value(metrics, "requests_total", result=result) == runs
    assert value(metrics, "items_scraped_total") == 2 * runs
    assert value(metrics, "bytes_downloaded_total") == 5 * runs
    assert value(metrics, "http_errors_total", status_code="410") == runs
    buckets = [value(metrics, "request_duration_seconds_bucket", le=le) for le in ("0.1", "0.25")]
    assert buckets == [runs, 2 * runs]
    assert value(metrics, "request_duration_seconds_count") == 3 * runs
    assert value(metrics, "request_duration_seconds_p99") == pytest.approx(30, abs=0.1)


def test_runs_that_overlap_both_go_on_counting():
    metrics, first = ChaserMetrics(), [Stats(items_scraped=1)]
    metrics.watch("shop", lambda: first[-1])
    metrics.watch("shop", lambda: Stats(items_scraped=10, pending=7, channels={"parser": 0.5}))
    first.append(Stats(items_scraped=2))
    assert value(metrics, "items_scraped_total") == 12
    assert value(metrics, "frontier_queue_size") == 7
    assert value(metrics, "channel_fill_ratio", channel="parser") == 0.5


def test_a_forgotten_job_leaves_the_registry():
    registry = CollectorRegistry()
    metrics = ChaserMetrics(registry=registry)
    metrics.watch("shop", Stats)
    assert registry.get_sample_value("chaser_items_scraped_total", {"job": "shop"}) == 0
    metrics.forget("shop")
    assert b"shop" not in metrics.render()


@pytest.mark.trio
async def test_promtool_accepts_the_output(autojump_clock):
    metrics = ChaserMetrics()
    await crawl(metrics, 'a "name"\nwith \\ in it')
    command = [program("promtool"), "check", "metrics"]
    check = subprocess.run(command, input=metrics.render(), capture_output=True)
    assert (check.returncode, check.stderr) == (0, b"")
