"""The recipes of the manual, as they stand there, each in a process of its own."""

import csv
import gzip
import json
import re
import secrets
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from tests.support.cli import COMMAND, environment
from tests.support.machine import ROOT
from tests.support.nginx import nginx, python_manual
from tests.trappers.crawling import links

pytestmark = pytest.mark.slow


def cook(heading, site, folder):
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    kind, code = re.search(rf"## {heading}\n.*?```(\w+)\n(.*?)```", page, re.DOTALL).groups()
    assert len(code.splitlines()) <= (20 if kind == "python" else 1)
    code = re.sub(r"https://\w+\.example", site, code)
    command = [sys.executable, "-c", code] if kind == "python" else COMMAND + shlex.split(code)[1:]
    return subprocess.run(
        command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=300
    )


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    """With a sitemap, in which only the pages named index.html are old."""
    root, extras = python_manual(), tmp_path_factory.mktemp("extras")
    config = f"location ~ ^/(robots.txt|map.xml.gz)$ {{ root {extras}; }}"
    with nginx(root, config=config) as server:
        entries = "".join(
            f"<url><loc>{server.url}/{path.relative_to(root)}</loc>"
            f"<lastmod>{2020 if path.name == 'index.html' else 2025}-06-01</lastmod></url>"
            for path in root.rglob("*.html")
        )
        (extras / "map.xml.gz").write_bytes(gzip.compress(f"<urlset>{entries}</urlset>".encode()))
        (extras / "robots.txt").write_text(f"Sitemap: {server.url}/map.xml.gz\n")
        yield server.url


def test_scrape_records(manual, tmp_path):
    assert cook("Scrape records", manual, tmp_path).stderr == ""
    found = {row["name"]: row for row in rows(tmp_path / "functions.csv")}
    assert len(found) > 1500
    assert found["math.gcd"]["signature"] == "math.gcd(*integers)"


def test_walk_a_sitemap(manual, tmp_path):
    assert cook("Walk a sitemap", manual, tmp_path).stderr == ""
    names = {path.name for path in python_manual().glob("tutorial/*.html")} - {"index.html"}
    found = [row["url"] for row in rows(tmp_path / "changed.jsonl")]
    assert sorted(found) == sorted(f"{manual}/tutorial/{name}" for name in names)


def test_check_links(manual, tmp_path):
    result = cook("Check links", manual, tmp_path)
    changelog = f"{manual}/whatsnew/changelog.html"
    sources = [row["source"] for row in rows(tmp_path / "broken.csv") if row["url"] == changelog]
    assert result.returncode == 1
    assert len(sources) == len(set(sources)) == 17
    assert all(source in result.stdout for source in sources)


def test_collect_a_corpus(manual, tmp_path):
    result = cook("Collect a corpus", manual, tmp_path)
    assert result.returncode == 0, result.stderr
    found = {row["url"].removeprefix(manual): row for row in rows(tmp_path / "corpus.jsonl")}
    assert len(found) > 450
    assert "greatest common divisor" in found["/library/math.html"]["markdown"]
    assert ("/" in found) != ("/index.html" in found)


class Club(BaseHTTPRequestHandler):
    token, session = secrets.token_hex(), f"session={secrets.token_hex()}"

    def do_GET(self):
        if self.path == "/login":
            fields = f"<input type=hidden name=csrf value={self.token}><input name=user>"
            form = f"<form method=post>{fields}<input type=password name=password></form>"
            self.answer(200, form, {"Set-Cookie": f"csrf={self.token}"})
        elif self.session in self.headers.get("Cookie", ""):
            pages = links("/logout", *(f"/page/{n}" for n in range(80)))
            self.answer(200, f"<h1>Secret {self.path}</h1>{pages}")
        else:
            self.answer(403)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        right = {"csrf": self.token, "user": "reader", "password": "secret"}
        if form == right and self.token in self.headers.get("Cookie", ""):
            self.answer(303, "", {"Location": "/home", "Set-Cookie": self.session})
        else:
            self.answer(403)

    def answer(self, status, html="", headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(html.encode())

    def log_message(self, *arguments):
        pass


def test_log_in_first(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Club) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            result = cook("Log in first", f"http://127.0.0.1:{server.server_port}", tmp_path)
        finally:
            server.shutdown()
    assert result.stderr == ""
    headings = sorted(row["heading"] for row in rows(tmp_path / "members.jsonl"))
    assert headings == sorted(["Secret /home", *(f"Secret /page/{n}" for n in range(80))])
