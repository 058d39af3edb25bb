"""What tests need from the machine: programs, ports and the outside checks."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"


def missing(what):
    """Skip the test, or fail it in CI, which must install all that the tests need."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or missing(name)


def shared(path):
    if not SHARED.exists():
        pytest.skip("there is no folder of outside checks")
    if not (SHARED / path).exists():
        missing(f"{path}, among the outside checks,")
    return SHARED / path


def conformance_cases(name):
    with shared(f"conformance/{name}/cases.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server_process(command, port, **options):
    """Run a server until the block ends, and enter the block once it listens on `port`."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), command[0])
            assert process.poll() is None, f"{command[0]} exited with {process.returncode}"
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
