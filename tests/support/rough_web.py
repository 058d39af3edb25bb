"""The outside check of misbehaving servers, and its verdict on one crawl."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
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


def faults(site, case, *flags):
    """Crawl a case that this server has not served before, and list the expectations missed."""
    began = time.monotonic()
    with started("crawl", site + case["start"], "--timeout", 5, *flags) as process:
        watchdog = threading.Timer(case["max_seconds"] + 1, process.kill)
        watchdog.start()
        items, errors = [json.loads(line) for line in process.stdout], process.stderr.read()
        watchdog.cancel()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    mib = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    titles = sorted(item["title"] for item in items if item["title"])
    hits = Counter(request["path"] for request in ask(f"{site}/_log"))
    checks = {
        f"ended with {status}: {errors}": status == 0,
        f"delivered {titles}": titles == case["titles"],
        "requested a forbidden path": not any(hits[path] for path in case["never"]),
        "did not request a path once": all(hits[path] == 1 for path in case["once"]),
        f"took {seconds:.0f} s": seconds <= case["max_seconds"],
        f"used {mib:.0f} MiB": mib <= case["max_rss_mib"],
    }
    return [fault for fault, passed in checks.items() if not passed]
