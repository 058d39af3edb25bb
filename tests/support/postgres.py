"""A real PostgreSQL server, for as long as a test needs it."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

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


def _unprivileged(folder):
    """PostgreSQL will not run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    for path in (folder, *Path(folder).iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
