"""The contenders, and the environment in which the peers are installed."""

import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

from benchmarks.process import SCRIPTS, BenchmarkError
from benchmarks.sites import WORK

REQUIREMENTS = Path(__file__).parent / "requirements.txt"
_LOOP_NEEDS = ("aiohttp", "selectolax", "uvloop")


@dataclass(frozen=True)
class Contender:
    title: str
    script: str
    backend: str | None = None  # only chaser-trio has one
    package: str | None = None  # whose version is part of its name
    slow: bool = False
    needs: tuple[str, ...] = ()  # if it can do without the rest of the peers' packages

    @property
    def name(self) -> str:
        pins = dict(line.partition("==")[::2] for line in REQUIREMENTS.read_text().splitlines())
        return f"{self.title} {pins[self.package]}" if self.package else self.title

    def command(self, *arguments: object) -> list[object]:
        if self.backend:
            return [sys.executable, SCRIPTS / self.script, *arguments, self.backend]
        return [peers_python(self.needs), SCRIPTS / self.script, *arguments]


BASELINE = "trio"
CONTENDERS = {
    "trio": Contender("chaser-trio on Trio", "with_chaser.py", backend="trio"),
    "asyncio": Contender("chaser-trio on asyncio", "with_chaser.py", backend="asyncio"),
    "loop": Contender("Hand-written loop", "by_hand.py", needs=_LOOP_NEEDS),
    "scrapling": Contender("Scrapling", "with_scrapling.py", package="scrapling", slow=True),
    "scrapy": Contender("Scrapy", "with_scrapy.py", package="Scrapy", slow=True),
    "crawlee": Contender("Crawlee", "with_crawlee.py", package="crawlee", slow=True),
}


def peers_python(only: tuple[str, ...] = ()) -> Path:
    """An interpreter with the peers' packages, installed on first use and when a pin changes."""
    home = WORK / "-".join(["peers", *only])
    python, installed = home / "bin" / "python", home / "installed.txt"
    pins = REQUIREMENTS.read_text()
    if not installed.exists() or installed.read_text() != pins:
        print("installing the peers", file=sys.stderr)
        venv.create(home, clear=True, symlinks=True, with_pip=True)
        wanted = [*only, "--constraint"] if only else ["--requirement"]
        command = [python, "-m", "pip", "install", "--quiet", *wanted, REQUIREMENTS]
        pip = subprocess.run(command, capture_output=True, text=True)
        if pip.returncode:
            raise BenchmarkError(f"the peers could not be installed\n{pip.stderr[-2000:]}")
        installed.write_text(pins)
    return python
