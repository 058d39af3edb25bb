"""A real S3 server on loopback."""

import os
from contextlib import contextmanager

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
