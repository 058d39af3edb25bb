"""Real proxies on loopback. Each context manager yields a `Proxy`."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tests.support.machine import free_port, program, server_process


@dataclass(frozen=True)
class Proxy:
    url: str  # with the user and the password, if it wants any
    port: int
    log: Path

    def logged(self):
        return self.log.read_text("latin-1")


@contextmanager
def tinyproxy(*, user=None, password=None):
    """An HTTP proxy that also takes CONNECT. Its passwords are letters, digits and `-._`."""
    with tempfile.TemporaryDirectory(prefix="tinyproxy-") as folder:
        port, config = free_port(), Path(folder, "tinyproxy.conf")
        lines = [f"Port {port}", "Listen 127.0.0.1", "Timeout 60", "LogLevel Connect"]
        lines += [f"BasicAuth {user} {password}"] if user else []
        config.write_text("\n".join(lines) + "\n")
        with _running([program("tinyproxy"), "-d", "-c", config], port, folder) as log:
            yield Proxy(_url("http", port, user, password), port, log)


@contextmanager
def microsocks(*, user=None, password=None):
    """A SOCKS5 proxy."""
    with tempfile.TemporaryDirectory(prefix="microsocks-") as folder:
        port = free_port()
        command = [program("microsocks"), "-i", "127.0.0.1", "-p", port]
        command += ["-u", user, "-P", password] if user else []
        with _running(command, port, folder) as log:
            yield Proxy(_url("socks5", port, user, password), port, log)


@contextmanager
def _running(command, port, folder):
    log = Path(folder, "log")
    with log.open("wb") as output, server_process(command, port, stdout=output, stderr=output):
        yield log


def _url(scheme, port, user, password):
    credentials = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    return f"{scheme}://{credentials}127.0.0.1:{port}"
