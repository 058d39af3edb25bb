"""The benchmarks' own arithmetic and checks. Nothing here is timed."""

import re
import sys
from collections import Counter
from urllib.parse import urljoin
from xml.etree import ElementTree

import pytest

from benchmarks import report, sites
from benchmarks.alone import pacing
from benchmarks.hosts import Arrival
from benchmarks.process import BenchmarkError, measure
from benchmarks.race import check_same


def test_every_page_has_71_links_and_can_be_reached():
    numbers = {sites.path_of(number): number for number in range(300)}
    reached = ["/index.html"]
    for path in reached:
        references = re.findall(r'<a [^>]*href="([^"#]*)', sites.page(numbers[path], 300))
        assert len(references) == 71
        reached += {urljoin(path, reference) for reference in references}.difference(reached)
    assert set(reached) == numbers.keys()


@pytest.mark.parametrize("items", ["a", "abb", "ac"])
def test_a_lost_doubled_or_changed_item_fails_the_run(items):
    with pytest.raises(BenchmarkError, match="Peer wrote other items"):
        check_same(Counter(items), Counter("ab"), "Peer")


def test_hosts_taken_in_turn_use_half_the_allowed_rate():
    times = {"a": [0, 2], "b": [4.5, 6]}
    arrivals = [Arrival(time, host, "/") for host in times for time in times[host]]
    assert pacing(arrivals, delay=2) == {"share": 0.5, "smallest_gap": 1.5}


def test_a_process_that_fails_gives_no_figures(tmp_path):
    with pytest.raises(BenchmarkError, match="exited with 1\nbroken"):
        measure([sys.executable, "-c", "raise SystemExit('broken')"], tmp_path)


def test_publishing_rewrites_only_the_results_and_names_a_missed_target(tmp_path):
    run = {"pages": 100, "cpu": 1, "wall": 1, "peak_mib": 50, "protocol": "HTTP/1.1", "lead": 1}
    runs = {"trio": [run], "loop": [run | {"lead": 0.7}], "scrapy": [run | {"lead": 4.5}]}
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- results: begin -->\nstale\n<!-- results: end -->\nbottom\n")
    report.write({"site": {"pages": 100, "runs": runs, "settings": ["a machine"]}}, page)
    text = page.read_text("utf-8")
    assert text.startswith("top\n") and text.endswith("bottom\n") and "stale" not in text
    assert re.search(r"lead over Hand-written loop .* 0\.70 .* \*\*missed", text)
    assert re.search(r"lead over Scrapy .* 4\.50 .* met", text)
    assert "Hand-written loop" in ElementTree.parse(tmp_path / report.CHART).getroot().itertext()


def test_the_headline_names_only_those_who_ran_in_every_race(tmp_path):
    runs = {"trio": [{"pages": 100, "cpu": 2}], "loop": [{"pages": 100, "cpu": 1}]}
    results = {workload: {"pages": 100, "runs": runs} for workload in ("site", "tls", "manual")}
    results["site"] = {"pages": 100, "runs": runs | {"scrapy": runs["trio"]}}
    report.write_headline(results, tmp_path / "README.md")
    text = (tmp_path / "README.md").read_text("utf-8")
    assert re.search(r"on Trio +(\| 50 +){3}", text) and "Scrapy" not in text
