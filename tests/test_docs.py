"""The manual's examples run, against a bookshop in memory, and its links lead somewhere."""

import inspect
import re

import pytest
import trio
import trio.testing

from chaser_trio import Stats
from chaser_trio.actors import supervisor
from chaser_trio.net.network import Network
from chaser_trio.settings import Settings
from chaser_trio.testing import FakeWeb
from tests.support.machine import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# Against real servers, by tests/trappers/test_recipes.py and tests/logins/.
RUN_ELSEWHERE = {"recipes.md", "logins.md"}

EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    if page.name not in RUN_ELSEWHERE
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]


def bookshop():
    site, titles = "https://books.example", ["Moby-Dick", "Emma", "Dracula"]
    card = '<article class="book" data-price="12.50"><h3><a href="/book/{}">{}</a></h3></article>'
    cards = [card.format(number, title) for number, title in enumerate(titles, 1)]
    pages = {
        site: f'<title>Books</title>{cards[0]}{cards[1]}<a class="next" href="/?page=2">Next</a>',
        f"{site}/?page=2": f"<title>More books</title>{cards[2]}",
    }
    for number, title in enumerate(titles, 1):
        pages[f"{site}/book/{number}"] = f"<title>{title}</title><h1>{title}</h1>"
    return FakeWeb(pages)


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch, caplog):
    def offline(settings, *, transport, browser):
        plain = settings.model_copy(update={"browser": False})
        return Network(plain, transport=transport if isinstance(transport, FakeWeb) else bookshop())

    monkeypatch.setattr(supervisor, "Network", offline)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    exec(code, names)
    for name, test in names.items():
        if name.startswith("test_"):
            clock = trio.testing.MockClock(autojump_threshold=0)
            trio.run(test, *[clock] * len(inspect.signature(test).parameters), clock=clock)
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_page_setting_and_stat_is_listed():
    readme, manual = PAGES[0].read_text(), (ROOT / "docs/settings.md").read_text()
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []
    names = [*Settings.model_fields, *Stats().as_dict()]
    assert [name for name in names if f"`{name}`" not in manual] == []
