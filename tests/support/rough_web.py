"""The outside check of misbehaving servers, and its verdict on one crawl."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.support.cli import started
from tests.support.machine import shared


@contextmanager
def rough_web():
    """Serve it, and give its URL."""
    command = [sys.executable, shared("sites/rough_web.py"), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def ask(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as answer:
        return json.load(answer)


def _peak_mib(process, *, deadline):
    """Watch it to its end, or kill it. `ru_maxrss` would count the memory of the tests too."""
    kib, status = 0, Path(f"/proc/{process.pid}/status")
    while peak := re.search(r"VmHWM:\s+(\d+)", status.read_text()):  # a zombie has none
        kib = int(peak[1])
        if time.monotonic() > deadline:
            os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.05)
    return kib / 1024


def faults(site, case, *flags):
    """Crawl a case that this server has not served before, and list the expectations missed."""
    began = time.monotonic()
    with (
        started("crawl", site + case["start"], "--timeout", 5, *flags) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        peak = thread.submit(_peak_mib, process, deadline=began + case["max_seconds"] + 1)
        items, errors = [json.loads(line) for line in process.stdout], process.stderr.read()
        mib, status = peak.result(), process.wait()
    seconds = time.monotonic() - began
    titles = sorted(item["title"] for item in items if item["title"])
    hits = Counter(request["path"] for request in ask(f"{site}/_log"))
    checks = {
        f"ended with {status}: {errors}": status == 0,
        f"delivered {titles}": titles == case["titles"],
        "requested a forbidden path": not any(hits[path] for path in case["never"]),
        "did not request a path once": all(hits[path] == 1 for path in case["once"]),
        f"took {seconds:.0f} s": seconds <= case["max_seconds"],
        f"used {mib:.0f} MiB": 0 < mib <= case["max_rss_mib"],
    }
    return [fault for fault, passed in checks.items() if not passed]
