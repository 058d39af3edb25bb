"""The figures measured so far, by workload, kept from one invocation to the next."""

import json
import os
import platform
import re
import subprocess
from datetime import date
from pathlib import Path
from statistics import median

from benchmarks.race import Figures
from benchmarks.sites import WORK

Results = dict[str, Figures]

FILE = WORK / "results.json"
RACES = {"site": "The shop", "tls": "TLS, HTTP/2 and gzip", "manual": "The Python manual"}


def load() -> Results:
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def save(workload: str, figures: Figures) -> None:
    """Replace a workload's figures whole, so that no table mixes two runs."""
    results = load() | {workload: figures | {"settings": [_setting()]}}
    FILE.write_text(json.dumps(results, indent=1))


def speed(runs: list[Figures]) -> float:
    return median(run["pages"] / run["cpu"] for run in runs)


def leads(ours: list[Figures], theirs: list[Figures]) -> list[float]:
    """Our pages per CPU second over theirs, in each round that both ran."""
    return [other["cpu"] / run["cpu"] for run, other in zip(ours, theirs, strict=False)]


def _setting() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    command = ["git", "describe", "--always", "--dirty"]
    commit = subprocess.run(command, cwd=WORK, capture_output=True, text=True).stdout.strip()
    return (
        f"{date.today()} at commit {commit or 'unknown'}, on {os.cpu_count()} cores of "
        f"{model[1] if model else platform.machine()} with {memory:.0f} GiB, "
        f"Linux, Python {platform.python_version()}"
    )
