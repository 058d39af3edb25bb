"""`chaser learn`."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Annotated
from urllib.parse import urlsplit

from cyclopts import Parameter
from rich.cells import cell_len, set_cell_size

from chaser_trio.cli.arguments.flags import PageFlags, given_settings, pairs
from chaser_trio.cli.arguments.login import LoginFlags
from chaser_trio.cli.arguments.options import AsJson, Process
from chaser_trio.cli.arguments.pages import NOWHERE, SavedFrom, saved_page
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.terminal import printable, say, show, show_json
from chaser_trio.cli.running.single_pages import single_pages
from chaser_trio.errors import FetchFailed, SelectorError, SettingsError, Skip
from chaser_trio.extract.templates import learning
from chaser_trio.extract.templates.fields import ALL
from chaser_trio.extract.templates.template import Template
from chaser_trio.extract.text.shells import is_shell
from chaser_trio.response import Response
from chaser_trio.stats import counted

_ROWS_SHOWN = 5
_WIDEST_CELL = 40


def learn(
    page: Annotated[str, Parameter(help="A URL, or a saved file.")],
    /,
    *,
    field: Annotated[
        tuple[str, ...],
        Parameter(
            metavar="NAME=VALUE",
            show_default=False,
            help="A column, and what the page shows for it. For a list, repeat 'NAME[]=VALUE'.",
        ),
    ] = (),
    json: AsJson = False,
    url: SavedFrom = None,
    login: LoginFlags | None = None,
    flags: PageFlags | None = None,
    process: Process | None = None,
) -> int:
    """Type what you see on a page, and get the command that scrapes it.

    If the values are of one entry in a list, the command takes all the entries.
    With the practice site running (chaser demo --serve), try:

      chaser learn http://127.0.0.1:8765/ --field 'title=The Quiet Harbour' --field price=6.75
    """
    values, given, login = _values(field), given_settings(flags), login or LoginFlags()
    try:
        if not (response := saved_page(page, url)):
            url = seed_url(page)
            with single_pages(given, process or Process(), login.session()) as pages:
                response = pages.get(url)
        lesson = _lesson(response, values)
    except (FetchFailed, SelectorError, Skip) as error:
        say(f"error: {str(error).replace(NOWHERE, page)}")
        return 1
    template = Template(lesson.fields, each=lesson.each)
    rows = template.rows(response)
    if json:
        show_json({"each": template.each, "fields": template.fields})
    else:
        rendering = ["--browser"] if response.rendered else []
        command = ["chaser", "crawl", url or "URL", *rendering, *_flags(template)]
        # As comments, so that the whole output is a script.
        show(shlex.join(command), *(f"# {line}".rstrip() for line in _table(rows)))
    say(*lesson.notes)
    if template.each and not json and (pattern := _pattern_of_pages(response)):
        say(
            "The crawl follows every link, and other lists may repeat these entries. "
            f"For the pages of this list alone, add --allow {shlex.quote(pattern)}"
        )
    if login.login or given.keys() & {"headers", "cookies", "proxy", "user_agent"}:
        say("Add the login, headers, cookies or proxy that you gave here; they are not repeated.")
    return 0


def _values(typed: Sequence[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in typed:
        [(name, value)] = pairs([text], "--field").items()
        values.setdefault(name, []).append(value)
    if not values:
        raise SettingsError("give a value that the page shows, as in: --field price=6.75")
    Template(dict.fromkeys(values, "*"))  # checks the names before anything is fetched
    return values


def _lesson(response: Response, values: Mapping[str, list[str]]) -> learning.Lesson:
    if not response.ok:
        raise SelectorError(f"{response.url} answered with HTTP {response.status}")
    try:
        return learning.learn(response, values)
    except SelectorError as error:
        if response.is_html and not response.rendered and is_shell(response._root):
            raise SelectorError(f"{error}; scripts fill this page, so add --browser") from None
        raise


def _pattern_of_pages(response: Response) -> str | None:
    """The next page's address with any number from 2, since page 1 is often a copy of the list."""
    parts = urlsplit(response.next_page or "")
    found = re.fullmatch(r"(.*\D)2(\D*)", parts.path + f"?{parts.query}" * bool(parts.query))
    return found and rf"{re.escape(found[1])}(?!1\b)\d+{re.escape(found[2])}$"


def _flags(template: Template) -> list[str]:
    flags = ["--each", template.each] if template.each else []
    for name, query in template.fields.items():
        flags += ["--field", f"{name}={query}"]
    return flags


def _table(rows: Sequence[Mapping[str, object]]) -> list[str]:
    names = [name.removesuffix(ALL) for name in rows[0]]
    cells = [names, *([_cell(row[name]) for name in names] for row in rows[:_ROWS_SHOWN])]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(set_cell_size, row, widths)) for row in cells]
    return ["", *lines, "", f"{counted(len(rows), 'row')} on this page"]


def _cell(value: object) -> str:
    parts = value if isinstance(value, list) else ["-" if value is None else value]
    text = printable(", ".join(map(str, parts)))
    return text if cell_len(text) <= _WIDEST_CELL else set_cell_size(text, _WIDEST_CELL - 3) + "..."
