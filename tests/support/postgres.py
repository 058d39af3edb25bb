"""A real PostgreSQL server, for as long as a test needs it."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.machine import free_port, program, server_process, wait_until

PASSWORD = "s3cret-of-the-tests"


@contextmanager
def postgres():
    """Start a server with an empty database on loopback, and yield its URL."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, server, probe = (
        program(name, *folders) for name in ("initdb", "postgres", "pg_isready")
    )
    with tempfile.TemporaryDirectory(prefix="chaser-postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        options = {"cwd": folder, **_unprivileged(folder)}
        setup = "-D data -U chaser --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        subprocess.run([initdb, *setup.split()], check=True, capture_output=True, **options)
        port = free_port()
        address = ["-h", "127.0.0.1", "-p", str(port)]
        command = [server, "-D", "data", "-F", "-k", "", *address]
        with server_process(command, port, **options) as process:
            wait_until(lambda: subprocess.call([probe, "-q", *address]) == 0, "PostgreSQL")
            try:
                yield f"postgresql://chaser:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(signal.SIGINT)  # SIGTERM would wait for clients to leave
                process.wait(30)


@contextmanager
def pgbouncer(url, *, pool_size):
    """Put PgBouncer in transaction mode in front of a server, and yield the URL through it."""
    server_port, port = urlsplit(url).port, free_port()
    with tempfile.TemporaryDirectory(prefix="chaser-pgbouncer-") as folder:
        Path(folder, "users").write_text(f'"chaser" "{PASSWORD}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\nquery_wait_timeout = 20\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        command = [program("pgbouncer"), "pgbouncer.ini"]
        with server_process(command, port, cwd=folder, **_unprivileged(folder)):
            yield url.replace(f":{server_port}/", f":{port}/")


def _unprivileged(folder):
    """Neither program will run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *Path(folder).iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
