"""Seeds as people type and save them."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import chain

import anyio.to_thread
from w3lib.encoding import read_bom

from chaser_trio import urls
from chaser_trio.cli.terminal import say
from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.policy.addresses import is_private

_BARE_HOST = re.compile(
    r"(localhost|\d+(\.\d+){3}|\[[\da-f:.]+\]|([\w-]+\.)+[^\W\d][\w-]+\.?|[\w-]+(?=:\d))"
    r"(:\d+)?([/?#].*)?",
    re.IGNORECASE,
)
# The headings of a column of seeds, the likeliest first.
_HEADINGS = ("url", "uri", "link", "website", "homepage", "seed", "domain", "host", "site")
_DELIMITERS = "\t;,|"


def seed_url(text: str) -> str:
    """A host with no scheme gets https, or http if it is on this machine or its network."""
    text = text.strip()
    if _BARE_HOST.fullmatch(text):
        host = urls.parse(f"http://{text}").hostname
        text = f"{'http' if is_private(host) else 'https'}://{text}"
    return urls.parse(text).href


def read_seeds(path: str) -> Iterator[str]:
    """The URLs in a list or a table, read as they are asked for. `-` is standard input."""
    try:
        file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
    except OSError as error:
        raise SettingsError(f"cannot read the seeds in {path}: {error.strerror}") from None
    return _seeds(file, "standard input" if path == "-" else path)


def _seeds(file: io.BufferedReader, name: str) -> Iterator[str]:
    encoding, mark = read_bom(file.peek(4))
    file.read(len(mark or b""))
    with io.TextIOWrapper(file, encoding or "utf-8", errors="replace") as lines:
        for number, cell in _cells(lines, name):
            try:
                if "\ufffd" in cell or "\0" in cell:
                    raise InvalidRequest("this is not UTF-8 text; save the file as UTF-8")
                yield seed_url(cell)
            except InvalidRequest as error:
                say(f"warning: {name}, line {number}: {error}")


def _cells(lines: Iterator[str], name: str) -> Iterator[tuple[int, str]]:
    """The first heading or URL shows the layout. A list's URLs may hold commas and semicolons."""
    for number, line in enumerate(lines, 1):
        if _is_blank([line.strip(f' "\n{_DELIMITERS}')]) or line.startswith("sep="):
            continue
        delimiter = max(_DELIMITERS, key=re.sub('"[^"]*"', "", line).count)
        row = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))
        if not any(map(_is_seed, row)):
            if (column := _seed_column(row)) is None:
                yield number, line.strip()
                continue
            yield from _table(lines, name, number, delimiter, column)
        elif name.lower().endswith((".csv", ".tsv")) or not _is_seed(line.split()[0]):
            yield from _table(chain([line], lines), name, number - 1, delimiter, None)
        else:
            yield from _list(chain([line], lines), number)


def _list(lines: Iterable[str], start: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start):
        if not _is_blank([line]):
            yield number, re.split(r"\t|\s+#", line.strip())[0].strip('"')


def _table(
    lines: Iterable[str], name: str, before: int, delimiter: str, column: int | None
) -> Iterator[tuple[int, str]]:
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in rows:
            if not _is_blank(row):
                cell = _likeliest(row) if column is None else "".join(row[column : column + 1])
                yield before + rows.line_num, cell
    except csv.Error as error:
        raise SettingsError(f"{name}, line {before + rows.line_num}: {error}") from None


def _seed_column(row: list[str]) -> int | None:
    words = [re.findall("[a-z]+", cell.lower()) for cell in row]
    for heading in _HEADINGS:
        for column, found in enumerate(words):
            if len(found) <= 2 and {heading, f"{heading}s"} & set(found[-1:]):
                return column
    return None


def _likeliest(row: list[str]) -> str:
    return max(row, key=lambda cell: ("://" in cell, _is_seed(cell)))


def _is_blank(row: list[str]) -> bool:
    return "".join(row).strip()[:1] in ("", "#")


def _is_seed(text: str) -> bool:
    with suppress(InvalidRequest):
        return bool(seed_url(text))
    return False


async def without_blocking(seeds: Iterator[str]) -> AsyncIterator[str]:
    """For a pipe, whose writer may take its time or never end."""
    while seed := await anyio.to_thread.run_sync(next, seeds, "", abandon_on_cancel=True):
        yield seed
