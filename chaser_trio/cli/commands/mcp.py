"""`chaser mcp`."""

from pathlib import Path
from typing import Annotated

import anyio
from cyclopts import Parameter

from chaser_trio.cli.display.logs import logging_to_stderr
from chaser_trio.extract.documents import conversion
from chaser_trio.runtime.extras import needs_extra
from chaser_trio.settings import fields as settings


def mcp(
    *,
    data: Path = Path("~/.chaser/mcp"),
    allow_private: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Let an agent read, crawl and search the web: an MCP server on standard input and output.

    Parameters
    ----------
    data
        The folder for the crawls. Several servers may share one.
    allow_private
        Let the agent reach loopback and private addresses.
    """
    with needs_extra("mcp", "chaser mcp"):
        from chaser_trio.mcp.server import serve

    conversion.check_installed()
    settings.resolve({}, {})  # a wrong setting would fail every call
    with logging_to_stderr(name_jobs=True):
        anyio.run(serve, data.expanduser().resolve(), allow_private, backend="trio")
