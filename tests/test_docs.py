"""The manual's examples run as printed, and its links lead somewhere."""

import re

import pytest

from chaser_trio import Stats
from chaser_trio.settings.fields import FIELDS
from tests.support.examples import Reader, examples_in
from tests.support.machine import ROOT

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def runs():
    """Each starts several processes, so only the tutorial is among the quick tests."""
    for page in PAGES:
        if examples := examples_in(page.read_text("utf-8")):
            marks = () if page.stem == "tutorial" else pytest.mark.slow
            yield pytest.param(examples, id=page.stem, marks=marks)


@pytest.mark.parametrize("examples", list(runs()))
def test_the_examples_run_as_printed(examples, tmp_path):
    with Reader(tmp_path) as reader:
        for example in examples:
            reader.follow(example)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nchaser verison\n```", "exited with 2"),
        ("```sh\nchaser version\nfalse | cat\n```", "exited with 1"),
        ("```console\n$ chaser version\nchaser-trio 0...\n```", "but not: chaser-trio 0"),
        ("```python\nprint(12)\n```\n\n```text\n1\n```", "but not: 1"),
        ("```python\nasync def test_it():\n    assert 0\n```", "AssertionError"),
        ("```python\nimport logging\nlogging.error('oh')\n```", "ERROR:root:oh"),
        ("```sh\nchaser version redis://127.0.0.1:6379/0\n```", "no server is started"),
    ],
)
def test_a_wrong_example_is_noticed(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        test_the_examples_run_as_printed(examples_in(page), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_front_page_lists_every_other():
    front = (ROOT / "docs/index.md").read_text("utf-8")
    assert [page.name for page in MANUAL if f"({page.name})" not in front] == ["index.md"]


def test_every_setting_and_stat_is_listed():
    manual = (ROOT / "docs/settings.md").read_text("utf-8")
    names = [*FIELDS, *Stats().as_dict()]
    assert [name for name in names if f"`{name}`" not in manual] == []
