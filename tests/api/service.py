"""The real server as a process, and a small site for it to crawl."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from tests.support.cli import COMMAND, environment
from tests.support.machine import free_port, server_process, wait_until

PROJECT = Path(__file__).with_name("project")
NASTY = "=1+1 <img src=x onerror=alert(1)> \x1b[31m é"


class _Pages(BaseHTTPRequestHandler):
    """/N/K is page K of a site of N pages. As a proxy, it answers for every host by itself."""

    def do_GET(self):
        self.server.asked.append(self.path)
        try:
            size, number = map(int, urlsplit(self.path).path[1:].split("/"))
        except ValueError:
            return self.send_error(404)
        children = [n for n in (2 * number + 1, 2 * number + 2) if n < size]
        links = "".join(f'<a href="/{size}/{n}">{n}</a>' for n in children)
        nasty = NASTY.replace("<", "&lt;")
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        return self.wfile.write(f"<h1>{number}</h1><p>{nasty}</p>{links}".encode())

    def handle(self):
        with suppress(ConnectionError):  # a killed server hangs up
            super().handle()

    def log_message(self, *_):
        pass


@contextmanager
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pages) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server
        finally:
            server.shutdown()


class Service(httpx.Client):
    def start(self, **request):
        answer = self.post("/crawls", json=request)
        assert answer.status_code == 201, answer.text
        return answer.json()["id"]

    def crawl(self, site, pages, **options):
        return self.start(urls=[f"{site.url}/{pages}/0"], **{"fields": {"n": "h1"}} | options)

    def job(self, id):
        return self.get(f"/crawls/{id}").raise_for_status().json()

    def until(self, id, status=None, *, total=0):
        def arrived():
            job = self.job(id)
            return status in (None, job["status"]) and job["total"] >= total and job

        return wait_until(arrived, f"a job that is {status} with {total} items")

    def items(self, id):
        lines = self.get(f"/crawls/{id}/items.jsonl").raise_for_status().content.splitlines()
        return [json.loads(line) for line in lines]

    def numbers(self, id):
        return sorted(int(item["n"]) for item in self.items(id))

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def serving(data, *flags, env=None, cwd=PROJECT, port=None):
    port = port or free_port()
    command = [*COMMAND, "serve", "--port", port, "--data", data, *flags]
    env = environment({"CHASER_CHECKPOINT_INTERVAL": "0.1"} | (env or {}))
    url = f"http://127.0.0.1:{port}"
    with (
        server_process(command, port, cwd=cwd, env=env, stderr=None) as process,
        Service(base_url=url, timeout=60, trust_env=False) as service,
    ):
        service.process, service.url, service.data = process, url, data
        yield service
