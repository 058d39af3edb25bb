"""What `chaser serve` costs while 1,000 scheduled jobs wait for their next pass.

One job is crawled, and its record is copied. Run `python -m benchmarks.idle_jobs`, on Linux.
"""

import os
import re
import shutil
import time
from pathlib import Path

from benchmarks.process import BenchmarkError, scratch
from tests.api.service import serving, site

JOBS, SECONDS = 1_000, 35  # longer than the scheduler's longest sleep


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def main() -> None:
    with scratch() as folder, site() as pages:
        data = folder / "data"
        with serving(data, "--allow-private") as service:
            id = service.crawl(pages, 10, schedule="0 6 29 2 *")
            service.until(id, "finished")
        for number in range(1, JOBS):
            (copy := data / "jobs" / f"{number:012}").mkdir()
            shutil.copy(data / "jobs" / id / "job.json", copy)
        with serving(data, "--allow-private") as service:
            jobs = service.get("/crawls", params={"limit": JOBS}).json()
            if sum(bool(job["next_run"]) for job in jobs) != JOBS:
                raise BenchmarkError("not every job is waiting for its next pass")
            before = cpu_seconds(pid := service.process.pid)
            time.sleep(SECONDS)
            share, memory = (cpu_seconds(pid) - before) / SECONDS, peak_mib(pid)
    print(f"{JOBS:,} idle jobs: {memory:.0f} MiB at the peak, and {share:.2%} of a core")


if __name__ == "__main__":
    main()
