"""The examples on a page of the manual, and how they are run as a reader would run them.

Each page gets an empty folder and a fresh practice site, whose address replaces the printed one.
Its blocks run in order, and must end with status 0 and log no error.

- A `python` block is a script, and its `test_*` functions are called. If its first line is a
  comment such as `# books.py`, it is saved under that name.
- A `sh` block is run if it uses `chaser` or `curl`, less the lines that install something.
- In a `console` block, the lines after each `$ command` are some of what it prints, in any order.
  `...` stands for any text. A `text` block says the same of the example before it.

A comment on the line before a block changes that. Several remarks are joined with `;`.

- `<!-- exits: 1 -->` gives the status of the block's last command.
- `<!-- needs: redis, postgres -->` leaves the block to a slow test, which starts those of `NEEDS`.
- `<!-- not run: it runs for ever -->` gives the reason why a block cannot be run.
"""

import inspect
import logging
import multiprocessing
import os
import re
import runpy
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio
import trio.testing

from chaser_trio.cli import main
from chaser_trio.cli.practice.server import DEFAULT_PORT, practice_site
from tests.support.cli import COMMAND, environment
from tests.support.machine import free_port, program, server_process
from tests.support.minio import minio
from tests.support.postgres import postgres
from tests.support.proxies import microsocks, tinyproxy
from tests.support.redis import RedisServer

# What a block may need, with the address that the manual prints for it.
NEEDS = {
    "chromium": None,
    "processes": None,
    "redis": "redis://127.0.0.1:6379/0",
    "postgres": "postgresql://127.0.0.1/books",
    "s3": "s3://",
    "proxy": "http://127.0.0.1:3128",
    "socks": "socks5://127.0.0.1:1080",
    "service": "127.0.0.1:8000",
}

_BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\w*)\n(.*?)^```", re.M | re.S)
_INSTALLS = ("pip ", "playwright ", "make ")
_SECONDS = 120

# A fork of a process that has done the imports costs a fifth of what a new Python does.
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [__name__, "trio", "chaser_trio.cli.app"]
    + [f"chaser_trio.cli.commands.{name}" for name in ("crawl", "run", "check", "status")]
)


@dataclass(frozen=True)
class Example:
    """One script or one command."""

    code: str
    is_python: bool = False
    prints: list[str] = field(default_factory=list)
    exits: int = 0
    needs: frozenset[str] = frozenset()


def examples_in(text):
    found, last_block = [], []
    for comment, language, code in _BLOCK.findall(text):
        remarks = dict(re.findall(r"(?:^|; )(exits|needs|not run): ([^;]+)", comment))
        if language == "text":
            if last_block:
                last_block[-1].prints.extend(code.splitlines())
            continue
        needs = frozenset(re.findall(r"\w+", remarks.get("needs", "")))
        assert needs <= NEEDS.keys(), comment
        last_block = [] if "not run" in remarks else _examples_of(language, code)
        last_block = [replace(each, needs=needs) for each in last_block]
        if last_block:
            last_block[-1] = replace(last_block[-1], exits=int(remarks.get("exits", 0)))
        found += last_block
    return found


def _examples_of(language, code):
    joined = code.replace("\\\n", "")
    if language == "python":
        return [Example(code, is_python=True)]
    if language == "console":
        steps = (step.splitlines() for step in re.split(r"^\$ ", joined, flags=re.M)[1:])
        return [Example(command, prints=printed) for command, *printed in steps]
    if language == "sh" and re.search(r"(^|[|&] )(chaser|curl) ", joined, re.M):
        lines = filter(None, joined.splitlines())
        return [Example(line) for line in lines if not line.startswith(("#", *_INSTALLS))]
    return []


class Reader(ExitStack):
    """Runs one page's examples in `folder`. The servers that they need last until its exit."""

    def __init__(self, folder):
        super().__init__()
        self._own, self._folder = folder, folder / "reader"
        self._folder.mkdir()
        (folder / "chaser").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
        (folder / "chaser").chmod(0o755)
        path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
        self._env, self._started = environment({"PATH": path}), set()
        site = self.enter_context(practice_site())
        self._addresses = {f"127.0.0.1:{DEFAULT_PORT}": site.split("/")[2]}

    def follow(self, example):
        """Run it, and check its status and what it prints."""
        for need in example.needs - self._started:
            self._started.add(need)
            if address := self._start(need):
                self._addresses[NEEDS[need]] = address
        code = self._readdressed(example.code)
        if not example.is_python:
            strange = [at for need, at in NEEDS.items() if at and need not in example.needs]
            strange = [at for at in [*strange, ".example"] if at in example.code]
            assert not strange, f"no server is started for {strange} in: {example.code}"
        status, output = self._run(self._job(code, example.is_python))
        story = f"{code}\n--- exited with {status}, and printed:\n{output}"
        assert status == example.exits, story
        assert status or not re.search(r"^(error:|ERROR:|Traceback)", output, re.M), story
        for line in map(self._readdressed, example.prints):
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(rf"^\s*{pattern}\s*$", output, re.M), f"{story}--- but not: {line}"

    def _readdressed(self, text):
        for printed, real in self._addresses.items():
            text = text.replace(printed, real)
        return text

    def _start(self, need):
        match need:
            case "chromium":
                self._env["CHASER_BROWSER_PATH"] = program("chromium")
            case "redis":
                return self.enter_context(RedisServer(self._own / "redis")).url
            case "postgres":
                return self.enter_context(postgres())
            case "s3":
                self._env |= self.enter_context(minio(self._own / "minio"))
            case "proxy":
                return self.enter_context(tinyproxy()).url
            case "socks":
                return self.enter_context(microsocks()).url
            case "service":
                port = free_port()
                command = [*COMMAND, "serve", "--allow-private", "--port", port]
                self.enter_context(server_process(command, port, cwd=self._folder, env=self._env))
                return f"127.0.0.1:{port}"
        return None

    def _job(self, code, is_python):
        if is_python:
            named = re.match(r"# (\w+\.py)\n", code)
            script = self._folder / (named[1] if named else "example.py")
            script.write_text(code, "utf-8")
            return _python, script
        unquoted = re.sub(r"'[^']*'", "", code)
        if code.startswith("chaser ") and not re.search(r"[|&;<>$*`]", unquoted):
            return _chaser, shlex.split(code, comments=True)
        return _bash, code, self._own / "pwd"

    def _run(self, job):
        output, pwd = self._own / "output", self._own / "pwd"
        process = _forks.Process(target=_in_fork, args=(self._folder, self._env, output, *job))
        process.start()
        process.join(_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # with whatever it has left running
        process.join()
        if pwd.exists():
            self._folder = Path(pwd.read_text().strip())
        return process.exitcode, output.read_text("utf-8-sig")


def _in_fork(folder, env, output, job, *arguments):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.exit(job(*arguments))


def _python(script):
    logging.basicConfig()  # which marks an error as one
    sys.path.insert(0, str(script.parent))
    for name, test in runpy.run_path(str(script), run_name="__main__").items():
        if name.startswith("test_"):
            clock = trio.testing.MockClock(autojump_threshold=0)
            trio.run(test, *[clock] * len(inspect.signature(test).parameters), clock=clock)


def _chaser(words):
    sys.argv = words
    return main()


def _bash(command, pwd):
    script = f"trap 'pwd >{shlex.quote(str(pwd))}' EXIT\n{command}"
    return subprocess.call(["bash", "-e", "-o", "pipefail", "-c", script])
