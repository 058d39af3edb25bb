import pytest

from tests.support.nginx import nginx

LEFT_OUT = "warning: 1 URL failed: HTTP 404 (1); 1 URL skipped: robots.txt (1)\n"  # of the site

_RULES = """
location = /old { return 301 /a.html; }
location = /echo {
    default_type text/html;
    return 200 "<title>$http_user_agent|$http_x_key|$http_cookie</title>";
}
location = /login { add_header Set-Cookie session=open; return 302 /b.html; }
"""
_PAGES = {
    "robots.txt": "User-agent: *\nDisallow: /private",
    "index.html": """<title>Home</title><a href=old>Old</a> <a href=gone>Gone</a>
        <a href=private>Private</a>""",
    "a.html": "<title>A</title><a href=b.html>B</a> <a href=gone>\x1b[31mGone again</a>",
    "b.html": """<title>B\x1b[31m[bold]\u009b</title><a href="a.html#nowhere">Up</a>
        <li><h3>One</h3><i>x</i><i>y</i></li><li><h3>Two</h3></li>""",
    "many/index.html": "".join(f"<a href={n}.html>{n}</a>" for n in range(300)),
    **{f"many/{n}.html": f"<title>{n} {'long ' * 200}</title>" for n in range(300)},
}


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    """Three pages, a redirect, a broken link and a closed door; and 301 pages under /many/."""
    root = tmp_path_factory.mktemp("site")
    (root / "many").mkdir()
    for name, text in _PAGES.items():
        (root / name).write_text(text, "utf-8")
    with nginx(root, config="charset utf-8;" + _RULES) as server:
        yield server.url


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
