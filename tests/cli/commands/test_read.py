from pathlib import Path

import pytest

from tests.support.cli import chaser
from tests.support.documents import Text, pdf

pytestmark = pytest.mark.slow


def test_a_page_is_printed_with_its_redirect_followed(site):
    result = chaser("read", f"{site}/old", "--drop", "a[href=gone]")
    assert (result.status, result.out, result.err) == (0, f"[B]({site}/b.html)\n", "")


@pytest.mark.parametrize(("path", "cause"), [("gone", "HTTP 404"), ("private", "robots.txt")])
def test_a_page_that_does_not_come_is_an_error(site, path, cause):
    result = chaser("read", f"{site}/{path}")
    assert (result.status, result.out) == (1, "")
    assert cause in result.err


def test_a_saved_page_cannot_command_the_terminal():
    Path("a.html").write_text("<p>Menu</p><div id=x><h1>Oak\x1b[31m</h1></div>")
    result = chaser("read", "a.html", "--content", "#x")
    assert result.out.startswith("# Oak") and "\x1b" not in result.out and "Menu" not in result.out


def test_a_document_is_known_by_its_content():
    Path("guide").write_bytes(pdf([Text("Staves come first.", 200)]))
    assert chaser("read", "guide").out == "Staves come first.\n"
    Path("locked.pdf").write_bytes(pdf([Text("Staves come first.", 200)], locked=True))
    result = chaser("read", "locked.pdf")
    assert result.status == 1 and "encrypted document" in result.err


def test_a_login_that_fails_is_named(site):
    result = chaser("read", f"{site}/a.html", "--login", f"{site}/b.html", "--login-field", "a=b")
    assert result.status and not result.out and "has no form" in result.err
    assert "Traceback" not in result.err
