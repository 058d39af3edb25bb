"""A real nginx on loopback."""

import json
import os
import socket
import ssl
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.machine import free_port, missing, program, server_process

_CONFIG = """
daemon off;
master_process off;
pid {home}/nginx.pid;
error_log {home}/error.log;
events {{ worker_connections 4096; }}
http {{
    types {{
        text/html html; text/css css; text/plain txt; text/javascript js; application/json json;
        application/xml xml; image/png png; image/svg+xml svg;
    }}
    default_type application/octet-stream;
    log_format fields escape=json
        '["$msec","$host","$request_method","$request_uri","$status","$server_protocol",'
        '"$connection","$body_bytes_sent","$bytes_sent"]';
    access_log {home}/access.log fields;
    client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
    uwsgi_temp_path {home}; scgi_temp_path {home};
    server {{
        listen 127.0.0.1:{port} {flags};
        ssl_certificate {home}/server.pem;
        ssl_certificate_key {home}/server.pem;
        ssl_protocols TLSv1.2 TLSv1.3;
        root "{root}";
        {config}
    }}
}}
"""


@dataclass(frozen=True)
class Logged:
    time: float  # when the answer ended
    host: str
    method: str
    path: str  # with the query
    status: int
    protocol: str
    connection: int
    size: int  # of the body, as far as it was sent
    size_with_headers: int


@dataclass(frozen=True)
class Nginx:
    url: str  # with no slash at the end
    port: int
    ca_file: Path
    log: Path

    def requests(self):
        """The requests answered so far, oldest first."""
        self._wait_for_a_turn()
        rows = map(json.loads, self.log.read_text("latin-1").split("\n")[:-1])
        return [
            Logged(float(time), host, method, path, int(status), protocol, *map(int, numbers))
            for time, host, method, path, status, protocol, *numbers in rows
        ]

    def _wait_for_a_turn(self):
        """nginx logs after it answers, in one process: once it has hung up on us, it has logged."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as probe:
            if self.url.startswith("http:"):
                probe.shutdown(socket.SHUT_WR)
                probe.recv(1)
            else:
                context = ssl.create_default_context(cafile=self.ca_file)
                context.wrap_socket(probe, server_hostname="127.0.0.1").close()


@contextmanager
def nginx(root, *, tls=False, http2=False, config=""):
    """Serve the folder `root`; `config` goes into the server block, and `http2` implies `tls`.

    The certificate is good for 127.0.0.1, localhost and *.site.test.
    """
    tls = tls or http2
    with tempfile.TemporaryDirectory(prefix="nginx-") as folder:
        home, port = Path(folder), free_port()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(home / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1", "localhost", "*.site.test")
        certificate.private_key_and_cert_chain_pem.write_to_path(home / "server.pem")
        flags = "ssl http2" if http2 else "ssl" if tls else ""
        text = _CONFIG.format(
            home=home, port=port, flags=flags, root=os.path.abspath(root), config=config
        )
        (home / "nginx.conf").write_text(text)
        command = [program("nginx"), "-e", home / "error.log", "-c", home / "nginx.conf"]
        with server_process(command, port):
            url = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
            yield Nginx(url, port, home / "ca.pem", home / "access.log")


def python_manual():
    """The folder of Python's HTML manual: a real site of some 500 pages."""
    indexes = sorted(Path("/usr/share/doc").glob("python3*/html/index.html"))
    return indexes[0].parent.resolve() if indexes else missing("python3-doc")
