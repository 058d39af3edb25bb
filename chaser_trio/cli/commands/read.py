"""`chaser read`."""

import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import anyio
from cyclopts import Parameter

from chaser_trio import diagnosis, reasons
from chaser_trio.cli.arguments.flags import PageFlags, given_settings
from chaser_trio.cli.arguments.login import LoginFlags
from chaser_trio.cli.arguments.options import Process
from chaser_trio.cli.arguments.pages import NOWHERE, SavedFrom, saved_page
from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.cli.display.terminal import say
from chaser_trio.engine import Engine
from chaser_trio.errors import FetchFailed, MissingExtra, Skip
from chaser_trio.extract.documents import conversion, kinds
from chaser_trio.no_code.markdown_rows import MarkdownRows
from chaser_trio.no_code.one_page import read_one_page
from chaser_trio.response import Response
from chaser_trio.settings.fields import resolve
from chaser_trio.settings.presets import NOT_A_CRAWL

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a terminal would obey them


def _css(help: str) -> Parameter:
    return Parameter(metavar="CSS", show_default=False, help=help)


def read(
    page: Annotated[str, Parameter(help="A URL, or a saved file.")],
    /,
    *,
    content: Annotated[tuple[str, ...], _css("Print these elements, not the main content.")] = (),
    drop: Annotated[tuple[str, ...], _css("Leave these elements out.")] = (),
    url: SavedFrom = None,
    login: LoginFlags | None = None,
    flags: PageFlags | None = None,
    process: Process | None = None,
) -> int:
    """Print one page or document as Markdown.

    With the practice site running (chaser demo --serve), try:

      chaser read http://127.0.0.1:8765/help/delivery
    """
    rows, process = MarkdownRows(content=content, drop=drop), process or Process()
    given = NOT_A_CRAWL | given_settings(flags)
    engine = Engine(**given)

    def markdown_of(response: Response) -> str:
        markdown = str(rows.of(response)[0]["markdown"])
        say(*(f"warning: left out: {why} ({n:,})" for why, n in response.left_out.items()))
        return markdown

    try:
        if saved := saved_page(page, url or NOWHERE + quote(os.fsencode(Path(page).name))):
            markdown = markdown_of(_converted(saved, process))
            if not url:  # its links stay relative
                markdown = markdown.replace(f"]({saved.url}#", "](#").replace(f"]({NOWHERE}", "](")
        else:
            fetch = partial(
                read_one_page,
                session=(login or LoginFlags()).session(),
                documents=_reads_documents(),
                use_browser=resolve(given, {}).browser,
            )
            with logging_to_stderr(verbose=process.verbose):
                markdown = anyio.run(
                    fetch, engine, seed_url(page), markdown_of, backend=process.backend
                )
    except FetchFailed as error:
        if error.failure.reason == reasons.DOCUMENT:
            conversion.check_installed()
        say(f"error: {error}")
        return 1
    except Skip as skip:
        say(f"error: cannot read {page} ({skip.reason})")
        return 1
    if markdown:
        sys.stdout.write(_CONTROLS.sub("\ufffd", markdown) + "\n")
    say(*rows.warnings(), *(f"warning: {line}" for line in diagnosis.unrendered(engine.stats)))
    return 0 if markdown else 1


def _reads_documents() -> bool:
    """A page needs only the extra `text`."""
    try:
        conversion.check_installed()
    except MissingExtra:
        return False
    return True


def _converted(saved: Response, process: Process) -> Response:
    if kinds.is_document(body := saved._parsed):
        conversion.check_installed()
        body.read_as(anyio.run(conversion.convert, body, backend=process.backend))
    elif not saved.is_html:
        raise Skip(reasons.MIME_TYPE)
    return saved
