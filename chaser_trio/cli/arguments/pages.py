"""The one page that `shell`, `learn` and `parse` work on: a URL, or a saved file."""

import mimetypes
import os
import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.errors import SettingsError, cause_of, suggest
from chaser_trio.headers import Headers
from chaser_trio.response import Response

NOWHERE = "http://saved.invalid/"  # RFC 2606

SavedFrom = Annotated[
    str | None,
    Parameter(metavar="URL", help="Where a saved file came from, which its links are relative to."),
]


def saved_page(page: str, url: str | None) -> Response | None:
    """The response that a file holds, as if from `url`. None if `page` is to be fetched."""
    if not (
        os.path.isfile(page)
        or re.fullmatch(r"[./~].*|[^/:]*\.(?:x?html?|xml|json|pdf|docx|pptx|xlsx|epub)", page)
    ):
        return None
    path = Path(page).expanduser()
    try:
        body = path.read_bytes()
    except OSError as error:
        nearby = suggest(page, map(str, path.parent.glob("*.*")))
        raise SettingsError(f"cannot read {page}: {cause_of(error)}{nearby}") from None
    headers = Headers({"content-type": mimetypes.guess_type(path.name)[0] or "text/html"})
    return Response(url=seed_url(url or NOWHERE), headers=headers, body=body)
