from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright

from tests.api import service as support
from tests.support.machine import program
from tests.support.nginx import nginx
from tests.support.sites import links


@pytest.fixture(scope="package")
def site():
    with support.site() as site:
        yield site


@pytest.fixture(scope="package")
def shared_service(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with support.serving(data, "--allow-private", "--max-jobs", 2) as service:
        yield service


@pytest.fixture
def service(shared_service):
    """A server with two slots and no job."""
    yield shared_service
    for job in shared_service.get("/crawls").json():
        shared_service.delete(f"/crawls/{job['id']}?remove=true").raise_for_status()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(locale="en-GB", timezone_id="Europe/Paris") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


_RULES = """
location = /moved { return 301 /lost; }
location /shut/ { return 403; }
location /members/ { if ($http_authorization != "Basic YW5uOmh1bnRlcjI=") { return 401; } }
"""


@pytest.fixture
def shop(tmp_path):
    """25 products, and links that fail: 31 with 404, one after a redirect, and 5 with 403."""
    root = tmp_path / "shop"
    (root / "members").mkdir(parents=True)
    products = {f"p{n}.html": f"<h1>Lamp {n}</h1><p>{'word ' * 99}end{n}</p>" for n in range(25)}
    dead = [f"/gone{n}.html" for n in range(30)] + [f"/shut/{n}" for n in range(5)]
    pages = products | {
        "index.html": "<h1>Shop</h1>" + links(*products, "/shelf.html"),
        "shelf.html": "<h1>Shelf</h1>" + links(*dead, "/moved"),
        "members/index.html": "<h1>Members</h1>" + links("gone"),
        "robots.txt": "User-agent: *\nDisallow: /private",
        "manual.pdf": "%PDF-",
    }
    for name, text in pages.items():
        (root / name).write_text(text)
    with nginx(root, config=_RULES) as server:
        yield SimpleNamespace(url=server.url, root=root)
