"""The store that a file name or a database URL stands for.

Most stores are slow to import, so each is imported only when it is chosen.
"""

from pathlib import Path

from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.stage import Store
from chaser_trio.pipeline.stores.buffered import IfExists
from chaser_trio.pipeline.stores.jsonl_store import JsonlStore
from chaser_trio.pipeline.stores.output_names import BUCKET_SCHEMES, JSON_LINES, SQLITE, WARC
from chaser_trio.pipeline.stores.stdout_store import StdoutStore


def store_for(target: str, *, if_exists: IfExists, bom: bool = False) -> Store:
    """The store for what was given to `-o`. `bom` is for CSV and TSV."""
    name, is_url = target.lower(), "://" in target
    if target == "-":
        return StdoutStore()
    if name.startswith(BUCKET_SCHEMES):
        return _export_store(target, if_exists, bom)
    if is_url or name.endswith(SQLITE):
        from chaser_trio.pipeline.stores.db.store import DbStore

        return DbStore(target if is_url else Path(target), if_exists=if_exists)
    if name.endswith(JSON_LINES):
        return JsonlStore(target, if_exists=if_exists)
    if name.endswith(".csv"):
        from chaser_trio.pipeline.stores.csv_store import CsvStore

        return CsvStore(target, if_exists=if_exists, bom=bom)
    if name.endswith(WARC):
        from chaser_trio.pipeline.stores.warc_store import WarcStore

        return WarcStore(target, if_exists=if_exists)
    from chaser_trio.pipeline.stores.export.formats import format_of

    if format_of(target):
        return _export_store(target, if_exists, bom)
    shown = target.rpartition("@")[2]  # a mistyped database URL may hold a password
    raise SettingsError(
        f"cannot tell the format of the output {shown!r}: end its name in .jsonl, .csv or .tsv "
        "(each also with .gz or .zst), .json, .parquet, .xlsx, .db, .warc or .warc.gz, "
        "or give a database URL, or - for standard output"
    )


def _export_store(target: str, if_exists: IfExists, bom: bool) -> Store:
    from chaser_trio.pipeline.stores.export.store import ExportStore

    return ExportStore(target, if_exists=if_exists, bom=bom)
