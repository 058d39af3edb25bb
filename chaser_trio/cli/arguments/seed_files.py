"""`--seeds`: lists and tables of URLs, as people save them."""

import csv
import io
import re
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import anyio.to_thread

from chaser_trio.cli.arguments.seeds import seed_url
from chaser_trio.cli.display.terminal import say
from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.runtime.text_files import delimiter_of, marked_codec

# The headings of a column of seeds, the likeliest first.
_HEADINGS = ("url", "uri", "link", "website", "homepage", "seed", "domain", "host", "site")
_DELIMITERS = "\t;,|"
_MAX_QUOTES_TRIED = 20  # of one line, in search of the stray one


def read_seeds(path: str) -> Iterator[str]:
    """The URLs in a list or a table, read as they are asked for. `-` is standard input."""
    try:
        file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
    except OSError as error:
        raise SettingsError(f"cannot read the seeds in {path}: {error.strerror}") from None
    return _seeds(file, "standard input" if path == "-" else path)


def _seeds(file: io.BufferedReader, name: str) -> Iterator[str]:
    with io.TextIOWrapper(file, marked_codec(file.peek(4)) or "utf-8", errors="replace") as lines:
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
        even = line.replace('"', "") if line.count('"') % 2 else line
        delimiter = delimiter_of(even, _DELIMITERS)
        row = next(csv.reader([even[: csv.field_size_limit()]], delimiter=delimiter))
        if not any(map(_is_seed, row)):
            if (column := _seed_column(row)) is None:
                yield number, line.strip()
                continue
            yield from _Table(delimiter, len(row), column).cells(lines, name, number)
        elif name.lower().endswith((".csv", ".tsv")) or not _is_seed(line.split()[0]):
            table = _Table(delimiter, len(row), None)
            yield from table.cells(chain([line], lines), name, number - 1)
        else:
            yield from _list(chain([line], lines), number)


def _list(lines: Iterable[str], start: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, start):
        if not _is_blank([line]):
            yield number, re.split(r"\t|\s+#", line.strip())[0].strip('"')


class _Table(NamedTuple):
    """A table's layout. It has a `column` of seeds only if it has a heading."""

    delimiter: str
    width: int
    column: int | None

    def cells(self, lines: Iterator[str], name: str, number: int) -> Iterator[tuple[int, str]]:
        """Each row's seed, with the number of its last line. `number` lines came before."""
        unread: deque[str] = deque()
        while line := unread.popleft() if unread else next(lines, ""):
            taken = [line]
            try:
                row = self._whole_row(taken, chain(_drained(unread), lines))
                if row is None:
                    unread.extendleft(reversed(taken[1:]))
                    row, taken = self._row_alone(line), [line]
            except csv.Error as error:
                raise SettingsError(f"{name}, line {number + 1}: {error}") from None
            number += len(taken)
            if not self._is_comment_or_empty(row):
                yield number, self._cell(row)

    def _whole_row(self, taken: list[str], more: Iterator[str]) -> list[str] | None:
        """The row that starts in `taken`, which gets its other lines. None if a quote is stray.

        A quoted cell may span lines, but not two that are each a full row with a seed.
        """

        def lines() -> Iterator[str]:
            yield taken[0]
            rows = int(self._is_full_row(taken[0]))
            for line in more:
                taken.append(line)
                if (rows := rows + self._is_full_row(line)) > 1:
                    return
                yield line

        with suppress(csv.Error):
            return self._parsed(lines(), strict=True)
        return None

    def _row_alone(self, line: str) -> list[str]:
        """One line as a row, without whichever quote hides its seed."""
        quotes = (each.start() for each in islice(re.finditer('"', line), _MAX_QUOTES_TRIED))
        for mended in chain([line], (line[:at] + line[at + 1 :] for at in quotes)):
            row = self._parsed([mended])
            if len(row) >= self.width and _is_seed(self._cell(row)):
                return row
        return self._parsed([line.replace('"', "")])

    def _is_full_row(self, line: str) -> bool:
        row = self._row_alone(line)
        return len(row) >= self.width and _is_seed(self._cell(row))

    def _parsed(self, lines: Iterable[str], *, strict: bool = False) -> list[str]:
        rows = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        return next(rows, [])

    def _cell(self, row: list[str]) -> str:
        if self.column is None:
            return max(row, key=lambda cell: ("://" in cell, _is_seed(cell)), default="")
        return "".join(row[self.column : self.column + 1])

    def _is_comment_or_empty(self, row: list[str]) -> bool:
        """Under a heading, `#1 Pizza,URL` is a row. `# Pizza,URL` and `#URL` are comments."""
        if not _is_blank(row):
            return False
        is_spaced = re.match(r"\s*#+\s", "".join(row))
        return self.column is None or bool(is_spaced) or _is_blank([self._cell(row)])


def _drained(lines: deque[str]) -> Iterator[str]:
    while lines:
        yield lines.popleft()


def _seed_column(row: list[str]) -> int | None:
    words = [re.findall("[a-z]+", cell.lower()) for cell in row]
    for heading in _HEADINGS:
        for column, found in enumerate(words):
            if len(found) <= 2 and {heading, f"{heading}s"} & set(found[-1:]):
                return column
    return None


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
