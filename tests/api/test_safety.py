import json
import subprocess
import sys
from pathlib import Path

import pytest

from chaser_trio import Engine
from chaser_trio.api.catalog import Catalog
from chaser_trio.api.models import CrawlRequest, Refused
from chaser_trio.api.server import listen
from chaser_trio.errors import SettingsError
from chaser_trio.net.sockets.dns import DnsResolver, IpAddress
from tests.api.service import serving
from tests.support.cli import environment

TRAPPER = "from chaser_trio import Trapper\nclass Mine(Trapper): pass\n"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("urls", []),
        ("urls", ["file:///notes.txt"]),
        ("urls", ["http://\ud800"]),
        ("fields", {"a": "h1["}),
        ("fields", {"a": "h1", "a[]": "h2"}),
        ("concurrency", 10**6),
        ("timeout", float("nan")),
        ("user_agent", "a\r\nb: c"),
        *((name, "x") for name in ("frontier_db", "cache_dir", "verify", "browser_path", "proxy")),
        ("browser_sandbox", False),
        ("files_dir", "x"),
        ("allow_private", True),
        ("allowed_domains", ["localhost"]),
    ],
)
def test_bad_input_is_refused_by_the_name_of_its_field(service, site, field, value):
    body = json.dumps({"urls": [site.url], field: value})
    answer = service.post("/crawls", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, answer.json()["detail"][0]["loc"][1]) == (422, field)


@pytest.mark.parametrize("name", ["shop:NotATrapper", "shop:Nothing", "shop.py", "/shop:Numbers"])
def test_only_a_trapper_runs(service, name):
    answer = service.post("/crawls", json={"trapper": name})
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (422, ["body", "trapper"])


def test_bodies_and_pages_are_capped(service):
    refusal = service.post("/crawls", json={"trapper": "x" * (1 << 20)})
    assert (refusal.status_code, refusal.headers["Connection"]) == (413, "close")
    assert service.get("/crawls?limit=1001").status_code == 422


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
    ],
)
def test_other_sites_are_turned_away(service, headers, status):
    assert service.get("/crawls", headers=headers).status_code == status


def test_a_module_is_judged_before_it_is_imported(tmp_path, monkeypatch):
    files = {
        "project/a_script.py": "",
        "project/.venv/site-packages/an_install.py": TRAPPER,
        "elsewhere/a_stranger/__init__.py": "",
        "elsewhere/a_stranger/inner.py": TRAPPER,
        "project/own/deep/traps.py": TRAPPER,
    }
    for name, source in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    for folder in ("project", "project/.venv/site-packages", "elsewhere"):
        monkeypatch.syspath_prepend(tmp_path / folder)
    catalog = Catalog(project=tmp_path / "project", allowed_modules=["a_str"])

    for module in ("a_script", "an_install", "a_stranger.inner"):
        with pytest.raises(Refused):
            catalog.check(CrawlRequest(trapper=f"{module}:Mine"))
        assert module.partition(".")[0] not in sys.modules
    assert catalog.trapper(CrawlRequest(trapper="own.deep.traps:Mine")).name == "Mine"
    allowing = Catalog(project=tmp_path / "project", allowed_modules=["a_stranger"])
    assert allowing.trapper(CrawlRequest(trapper="a_stranger.inner:Mine")).name == "Mine"


def test_an_address_beyond_loopback_needs_a_token():
    with pytest.raises(SettingsError, match="needs a token"):
        listen("0.0.0.0", 0, token=None)


@pytest.mark.anyio
async def test_a_name_that_resolves_to_a_private_address_is_not_fetched(site, monkeypatch):
    async def resolve(self, host):
        return [IpAddress("127.0.0.1", private=True)]

    monkeypatch.setattr(DnsResolver, "resolve", resolve)
    monkeypatch.setenv("CHASER_ALLOW_PRIVATE", "true")
    monkeypatch.setenv("no_proxy", "*")
    catalog = Catalog(project=Path.cwd())
    request = CrawlRequest(urls=[f"http://inside.example:{site.server_port}/77/0"])
    engine = Engine(**catalog.settings(request))
    assert await engine.run(catalog.trapper(request)) == []
    assert "private" in str(engine.stats)
    assert "/77/0" not in site.asked


@pytest.mark.slow
def test_a_token_guards_all_but_the_health_check(tmp_path, site):
    env = {"CHASER_TOKEN": "sesame"}
    with serving(tmp_path, "--allow-host", "crawler.example", env=env) as service:
        assert service.get("/healthz").status_code == 200
        for path in ("/", "/static/app.js", "/crawls", "/metrics", "/openapi.json"):
            assert service.get(path).status_code == 401
            assert service.get(path, auth=("sesame", "wrong")).status_code == 401
            assert service.get(path, auth=("anyone", "sesame")).status_code == 200
        assert service.post("/session").status_code == 401
        service.post("/session", auth=("", "sesame")).raise_for_status()
        assert service.get("/crawls").status_code == 200
        [cookie] = service.cookies.jar
        assert "sesame" not in cookie.value
        service.cookies.clear()
        assert service.get("/crawls", headers={"Cookie": f"{cookie.name}=0"}).status_code == 401
        service.headers["Authorization"] = "Bearer sesame"
        assert service.get("/crawls", headers={"Host": "crawler.example"}).status_code == 200
        refusal = service.post("/crawls", json={"urls": [site.url]})
        assert (refusal.status_code, "--allow-private" in refusal.text) == (422, True)


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(tmp_path, site):
    """Every generated URL goes to the stub as a proxy, which passes nothing on."""
    with serving(tmp_path / "data", env={"CHASER_PROXY": site.url}) as service:
        service.until(service.start(urls=["http://stub.example/3/0"]), "finished", total=3)
        assert "http://stub.example/3/0" in site.asked
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
        options = "--checks not_a_server_error,response_schema_conformance --seed 1 -n 15"
        options += " --phases examples,coverage,fuzzing --request-timeout 60"
        options += " --suppress-health-check all --report-har-path har"
        run = subprocess.run(
            [*command, *options.split()],
            cwd=tmp_path,
            env=environment(),
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
    # It deletes jobs too, so the service's own list may end empty.
    calls = json.loads((tmp_path / "har").read_text())["log"]["entries"]
    answers = [(call["request"]["method"], call["response"]["status"]) for call in calls]
    assert ("POST", 201) in answers
