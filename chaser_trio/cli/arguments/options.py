"""The flags that crawling commands share, apart from the settings."""

from collections.abc import Collection
from typing import Annotated, Literal

import attrs
from cyclopts import Group, Parameter

from chaser_trio.cli.display.logs import LogFormat
from chaser_trio.errors import SettingsError
from chaser_trio.pipeline.changes import Changes
from chaser_trio.pipeline.pipeline import Pipeline
from chaser_trio.pipeline.stage import Store
from chaser_trio.pipeline.stores.buffered import IfExists
from chaser_trio.pipeline.stores.outputs import store_for

OUTPUT = Group("Output", sort_key=5)
PROCESS = Group("Process", sort_key=20)

_ROW_FORMATS = ".jsonl, .csv, .tsv (each also with .gz or .zst), .json, .parquet, .xlsx, .db"


def _output_flag(formats: str) -> Parameter:
    return Parameter(
        alias="-o",
        metavar="FILE",
        allow_leading_hyphen=True,
        help=f"A file that ends in one of {formats}; a database URL; or an s3://, gs:// or az:// "
        "object. Repeatable. - is JSON Lines on standard output.",
    )


@Parameter(name="*", group=PROCESS, negative=())
@attrs.frozen(kw_only=True, eq=False, repr=False)
class Process:
    """The flags for the event loop, and for how much is said."""

    backend: Annotated[Literal["trio", "asyncio"], Parameter(help="The event loop.")] = "trio"
    verbose: Annotated[
        int,
        Parameter(
            alias="-v",
            count=True,
            show_default=False,
            help="Log failed and skipped URLs; with -vv, every page.",
        ),
    ] = 0
    quiet: Annotated[
        bool, Parameter(alias="-q", show_default=False, help="Show no progress and no summary.")
    ] = False
    log_format: LogFormat = "text"


@Parameter(name="*", group=OUTPUT, negative=(), show_default=False)
@attrs.frozen(kw_only=True, eq=False, repr=False)
class Files:
    """The flags that name outputs for rows."""

    output: Annotated[tuple[str, ...], _output_flag(_ROW_FORMATS)] = ()
    append: Annotated[bool, Parameter(help="Add to outputs that exist.")] = False
    overwrite: Annotated[bool, Parameter(help="Replace outputs that exist.")] = False
    csv_bom: Annotated[
        bool, Parameter(help="Start CSV and TSV with a byte order mark, which Excel needs.")
    ] = False

    @property
    def if_exists(self) -> IfExists:
        """What the stores do with an output that is there already."""
        if self.append and self.overwrite:
            raise SettingsError("give --append or --overwrite, not both")
        return "append" if self.append else "overwrite" if self.overwrite else "refuse"

    def stores(self) -> list[Store]:
        """A new store for each distinct output."""
        stores = self._stores()
        if archive := next((each for each in stores if each.wants_responses), None):
            raise SettingsError(f"{archive.name} would hold pages, and this command has only rows")
        return stores

    def _stores(self) -> list[Store]:
        if self.csv_bom:
            from chaser_trio.pipeline.stores.export.formats import is_csv

            if not any(map(is_csv, self.output)):
                raise SettingsError("--csv-bom needs a CSV or TSV output, as in: -o items.csv")
        targets = dict.fromkeys(self.output)
        return [store_for(each, if_exists=self.if_exists, bom=self.csv_bom) for each in targets]


@Parameter(name="*", group=OUTPUT, negative=(), show_default=False)
@attrs.frozen(kw_only=True, repr=False)
class Outputs(Files):
    """`Files`, and the outputs that only a crawl for items has."""

    output: Annotated[tuple[str, ...], _output_flag(f"{_ROW_FORMATS}, .warc, .warc.gz")] = ()
    pages: Annotated[
        str | None, Parameter(metavar="FOLDER", help="Save each raw page in this folder.")
    ] = None
    dead_letter: Annotated[
        str | None, Parameter(metavar="FILE", help="Keep items that are invalid or fail a stage.")
    ] = None
    changes: Annotated[
        tuple[str, ...],
        Parameter(
            metavar="KEY",
            help="Write only what is new, changed or gone, by this field; repeat it for several.",
        ),
    ] = ()
    ignore_field: Annotated[
        tuple[str, ...],
        Parameter(metavar="NAME", help="With --changes, do not compare this field; repeatable."),
    ] = ()

    def pipeline(self, *, after: Pipeline | None = None, ignore: Collection[str] = ()) -> Pipeline:
        """Items go to standard output if nothing else is there to keep them.

        `after` is the trapper's own pipeline, and `ignore` adds to `--ignore-field`.
        """
        if self.ignore_field and not self.changes:
            raise SettingsError("--ignore-field needs --changes KEY")
        changes = (
            [Changes(self.changes, ignore=[*self.ignore_field, *ignore])] if self.changes else []
        )
        stores = self._stores()
        is_kept_elsewhere = not changes and (self.pages or (after and after.keeps_results))
        if not (stores or is_kept_elsewhere):
            stores.append(store_for("-", if_exists=self.if_exists))
        if self.pages:
            if self.pages.isdigit():
                raise SettingsError(
                    f"--pages takes a folder: write ./{self.pages}, or --max-pages {self.pages}"
                )
            from chaser_trio.pipeline.stores.page_store import PageStore

            stores.append(PageStore(self.pages, if_exists=self.if_exists))
        letters = self.dead_letter and store_for(self.dead_letter, if_exists="append")
        return Pipeline([*changes, *stores], dead_letter=letters or None)


Notify = Annotated[
    tuple[str, ...],
    Parameter(
        group=OUTPUT,
        metavar="URL",
        negative=(),
        show_default=False,
        env_var="CHASER_NOTIFY",
        help="Send alerts to this Apprise address; repeatable.",
    ),
]
AsJson = Annotated[bool, Parameter(negative=(), show_default=False, help="Print JSON.")]
Workers = Annotated[
    int | None,
    Parameter(group=PROCESS, metavar="N", help="Run so many processes; needs a redis:// state."),
]
