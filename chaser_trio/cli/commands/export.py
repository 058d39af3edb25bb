"""`chaser export`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from chaser_trio.cli.arguments.options import Files
from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.stores.export.convert import copy_rows, source_rows
from chaser_trio.pipeline.stores.stdout_store import ClosedPipe

SOURCE = Group("What to convert", sort_key=0)


def export(
    source: Annotated[
        Path,
        Parameter(group=SOURCE, help="A local file of rows, in a format of --output; or a spool."),
    ],
    /,
    *,
    table: Annotated[
        str, Parameter(group=SOURCE, metavar="NAME", help="The table of a SQLite file.")
    ] = "items",
    files: Files | None = None,
) -> None:
    """Convert an output to another format, or upload it.

    For example: chaser export items.jsonl -o items.xlsx
    """
    source = source.expanduser()
    rows, stores = source_rows(source, table), (files or Files()).stores()
    if not stores:
        raise SettingsError("say where the rows go, as in: -o items.parquet")
    for store in stores:
        if store.name.partition(" (table ")[0] == str(source.resolve()):
            raise SettingsError(f"{source} cannot be both the source and an output")
    try:
        for store in stores:
            copy_rows(rows, store)
    except ClosedPipe:
        return
