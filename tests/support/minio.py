"""A real S3 server on loopback."""

import os
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress

from tests.support.machine import ROOT, free_port, program, server_process, wait_until

KEY, SECRET = "dummy-key", "dummy-secret"


def aws_variables(port):
    """With these, obstore looks for no other keys and no other host."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
    }


@contextmanager
def minio(folder):
    """Yields the variables that reach a server with the bucket `crawls`."""
    import httpx

    port = free_port()
    (folder / "data/crawls").mkdir(parents=True, exist_ok=True)
    command = [program("minio", ROOT / ".tools/bin"), "server", "--quiet", folder / "data"]
    command += ["--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs"]
    own = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    with server_process(command, port, env=env | {f"MINIO_{k}": v for k, v in own.items()}):
        health = f"http://127.0.0.1:{port}/minio/health/cluster"
        wait_until(lambda: httpx.get(health, trust_env=False).is_success, "MinIO to be ready")
        yield aws_variables(port)


@contextmanager
def relayed(variables, *, forbid=(), only="", bits_per_second=None):
    """Yields the variables that reach the same server by a slow line, or with fewer rights.

    The answer to a HEAD becomes 403 if its status is in `forbid`. Amazon does that to a 404 for
    keys without `ListBucket`, and to a 200 too for keys without `GetObject`. With `only`, that
    holds for the paths that have this text.
    """
    port, line = int(variables["AWS_ENDPOINT_URL"].rpartition(":")[2]), threading.Lock()

    class Relay(socketserver.BaseRequestHandler):
        is_head = False

        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                answers = threading.Thread(target=self.copy, args=(server, self.request))
                answers.start()
                self.copy(self.request, server)
                answers.join()

        def copy(self, source, sink):
            with suppress(OSError):
                while data := source.recv(1 << 15):
                    if source is self.request:
                        self.is_head = data.startswith(b"HEAD ") and only.encode() in data
                    elif self.is_head and data[:4] == b"HTTP" and int(data[9:12]) in forbid:
                        data = b"HTTP/1.1 403 Forbidden" + data[data.index(b"\r\n") :]
                    if bits_per_second:
                        with line:
                            time.sleep(8 * len(data) / bits_per_second)
                    sink.sendall(data)
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield aws_variables(relay.server_address[1])
        finally:
            relay.shutdown()
