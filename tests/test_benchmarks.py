"""The benchmarks' own arithmetic and checks. Nothing here is timed."""

import json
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
from benchmarks.race import check_same, read_items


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


def test_items_may_differ_only_in_their_origin_their_trimming_and_their_word_for_none(tmp_path):
    def read(origin, **fields):
        (tmp_path / "items").write_text(json.dumps({"url": f"{origin}/1", **fields}))
        return read_items(tmp_path / "items", origin)

    script = read("http://a", title=" A b", detail="")
    assert read("http://b", detail=None, title="A b") == script
    assert read("http://b", detail=None, title="Ab") != script
    assert read("http://b", title="A b") != script


def test_publishing_rewrites_only_the_results_and_pairs_the_runs_of_a_round(tmp_path):
    run = {"pages": 100, "wall": 1, "peak_mib": 50, "protocol": "HTTP/1.1"}
    seconds = {"command": [2, 4, 10], "trio": [1, 2, 1], "loop": [1, 3, 2], "scrapy": [9]}
    runs = {key: [run | {"cpu": cpu} for cpu in each] for key, each in seconds.items()}
    page = tmp_path / "page.md"
    page.write_text("top\n<!-- results: begin -->\nstale\n<!-- results: end -->\nbottom\n")
    report.write({"site": {"pages": 100, "runs": runs, "settings": ["a machine"]}}, page)
    text = page.read_text("utf-8")
    assert text.startswith("top\n") and text.endswith("bottom\n") and "stale" not in text
    assert re.search(r"against +\| chaser-trio, the command +\| chaser-trio on Trio", text)
    assert "loop | 0.50 × (0.20 to 0.75) | 1.50 × (1.00 to 2.00) |" in re.sub(" +", " ", text)
    assert re.search(r"Scrapy \S+ +\| 4\.50 × +\| 9\.00 ×", text)
    assert "Hand-written loop" in ElementTree.parse(tmp_path / report.CHART).getroot().itertext()


def test_the_headline_names_only_those_who_ran_in_every_race(tmp_path):
    runs = {"trio": [{"pages": 100, "cpu": 2}], "loop": [{"pages": 100, "cpu": 1}]}
    results = {workload: {"pages": 100, "runs": runs} for workload in ("site", "tls", "manual")}
    results["site"] = {"pages": 100, "runs": runs | {"scrapy": runs["trio"]}}
    report.write_headline(results, tmp_path / "README.md")
    text = (tmp_path / "README.md").read_text("utf-8")
    assert re.search(r"on Trio +(\| 50 +){3}", text) and "Scrapy" not in text
