"""The store that a file name or a database URL stands for."""

from pathlib import Path

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.stage import Store
from chaser_trio.pipeline.stores.buffered import IfExists
from chaser_trio.pipeline.stores.csv_store import CsvStore
from chaser_trio.pipeline.stores.db.store import DbStore
from chaser_trio.pipeline.stores.export.formats import JSON_LINES, format_of
from chaser_trio.pipeline.stores.export.places import SCHEMES
from chaser_trio.pipeline.stores.export.store import ExportStore
from chaser_trio.pipeline.stores.jsonl_store import JsonlStore
from chaser_trio.pipeline.stores.stdout_store import StdoutStore

SQLITE = (".db", ".sqlite", ".sqlite3")


def store_for(target: str, *, if_exists: IfExists) -> Store:
    """The store for what was given to `-o`."""
    name = target.lower()
    if target == "-":
        return StdoutStore()
    if name.startswith(SCHEMES):
        return ExportStore(target, if_exists=if_exists)
    if "://" in target:
        return DbStore(target, if_exists=if_exists)
    if name.endswith(JSON_LINES):
        return JsonlStore(target, if_exists=if_exists)
    if name.endswith(".csv"):
        return CsvStore(target, if_exists=if_exists)
    if name.endswith(SQLITE):
        return DbStore(Path(target), if_exists=if_exists)
    if name.endswith((".warc", ".warc.gz")):
        from chaser_trio.pipeline.stores.warc_store import WarcStore  # warcio is slow to import

        return WarcStore(target, if_exists=if_exists)
    if format_of(target):
        return ExportStore(target, if_exists=if_exists)
    shown = target.rpartition("@")[2]  # a mistyped database URL may hold a password
    raise SettingsError(
        f"cannot tell the format of the output {shown!r}: end its name in .jsonl, .csv or .tsv "
        "(each also with .gz or .zst), .json, .parquet, .xlsx, .db, .warc or .warc.gz, "
        "or give a database URL, or - for standard output"
    )
