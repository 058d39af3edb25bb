"""Tables as grids, with their spans filled in (HTML Standard, 4.9.12)."""

import re
from collections import Counter
from typing import NamedTuple

from chaser_trio.errors import Skip
from chaser_trio.extract.text.nodes import HEADINGS, MAX_HEADING_LENGTH, Node, plain_text

# Spans and short rows may add ten cells for each that is written, and this many more.
SPARE_CELLS = 100_000
_CELLS_FOR_EACH_WRITTEN = 10
_SPAN = re.compile(r"\s*\+?0*(\d{1,9})")


class Grid(NamedTuple):
    """Rows of equal length. A cell stands in every place that it covers."""

    head: list[list[Node | None]]
    body: list[list[Node | None]]


def records(table: Node) -> list[dict[str, str]]:
    """A dict for each row under the headings. Raises `Skip` if the spans are too large."""
    return [record for _, record in _records(_checked_grid(table))]


def records_by_row(table: Node) -> dict[int, dict[str, str]]:
    """The same, by the `mem_id` of each row's `tr`. A table with no headings has none."""
    grid = _checked_grid(table)
    rows = (row for group in table.elements() for row in group.elements())
    owners = {cell: row.source.mem_id for row in rows if row.source for cell in _cells(row)}
    found: dict[int, dict[str, str]] = {}
    for cells, record in _records(grid) if grid.head else ():
        for cell in filter(None, cells):  # one that spans rows belongs to the first
            found.setdefault(owners[cell], record)
    return found


def _checked_grid(table: Node) -> Grid:
    grid = grid_of(table, SPARE_CELLS)
    if grid is None:
        raise Skip("table spans too large")
    return grid


def _records(grid: Grid) -> list[tuple[list[Node | None], dict[str, str]]]:
    cells = {cell for row in grid.head + grid.body for cell in row}
    texts = {cell: plain_text(cell.children) if cell else "" for cell in cells}
    names = [
        " / ".join(filter(None, (texts[c][:MAX_HEADING_LENGTH] for c in dict.fromkeys(column))))
        for column in zip(*grid.head, strict=True)
    ]
    keys = _distinct(names or [""] * len(grid.body[0] if grid.body else ()))
    rows = ((row, [texts[cell] for cell in row]) for row in grid.body)
    return [(row, dict(zip(keys, words, strict=True))) for row, words in rows if words != names]


def grid_of(table: Node, spare_cells: int) -> Grid | None:
    """None if the grid would be too large for what is written."""
    groups = _groups(table)
    cells = [cell for _, rows in groups for row in rows for cell in row]
    limit = len(cells) * (1 + _CELLS_FOR_EACH_WRITTEN) + spare_cells
    if sum((_span(cell, "colspan") or 1) * (_span(cell, "rowspan") or 1) for cell in cells) > limit:
        return None
    starts: set[int] = set()
    placed: list[dict[int, Node]] = []
    for _, rows in groups:
        if (group := _place(rows, starts, limit)) is None:
            return None
        limit -= sum(map(len, group))
        placed += filter(None, group)
    # A column in which no cell starts has no width, as with a footer of `colspan=99`.
    columns = sorted(starts)
    if len(columns) * len(placed) > limit + sum(map(len, placed)):
        return None
    grid = [[row.get(column) for column in columns] for row in placed]
    declared = sum(bool(row) for tag, rows in groups if tag == "thead" for row in rows)
    height = declared if 0 < declared < len(grid) else _heading_rows(grid, bool(declared))
    return Grid(grid[:height], grid[height:])


def is_layout(table: Node) -> bool:
    """Whether a table only arranges a page, or holds what no cell of Markdown can."""
    if table.attrs.get("role") in ("presentation", "none"):
        return True
    rows = [row for _, rows in _groups(table) for row in rows]
    has_headings = any(cell.tag == "th" for row in rows for cell in row)
    if not has_headings and (len(rows) < 2 or all(len(row) < 2 for row in rows)):
        return True
    for cell in (cell for row in rows for cell in row):
        paragraphs = 0
        for node in cell.descendants():
            paragraphs += node.tag in ("p", "li", "br", "div") and not has_headings
            if node.tag == "table" or paragraphs > 8:
                return True
            if node.tag in HEADINGS and not has_headings:
                return True
            if node.tag == "pre" and "\n" in str(node.children[0]):
                return True
    return False


def _groups(table: Node) -> list[tuple[str, list[list[Node]]]]:
    """Each row group's tag and its rows of cells, in the order in which they are shown."""
    order = {"thead": 0, "tbody": 1, "tfoot": 2}
    groups = sorted((g for g in table.elements() if g.tag in order), key=lambda g: order[g.tag])
    return [(g.tag, [_cells(row) for row in g.elements() if row.tag == "tr"]) for g in groups]


def _cells(row: Node) -> list[Node]:
    return [cell for cell in row.elements() if cell.tag in ("td", "th")]


def _span(cell: Node, name: str) -> int:
    match = name in cell.attrs and _SPAN.match(cell.attrs[name] or "")
    return int(match[1]) if match else 1


def _place(rows: list[list[Node]], starts: set[int], limit: int) -> list[dict[int, Node]] | None:
    """The cells of a row group by column. Adds to `starts` the columns in which a cell starts."""
    placed: list[dict[int, Node]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in placed[number]:
                column += 1
            starts.add(column)
            width, height = _span(cell, "colspan") or 1, _span(cell, "rowspan") or len(rows)
            covered = placed[number : number + height]
            if (limit := limit - width * len(covered)) < 0:
                return None
            for each in covered:
                each.update(dict.fromkeys(range(column, column + width), cell))
            column += width
    return placed


def _heading_rows(grid: list[list[Node | None]], declared: bool) -> int:
    """The leading rows of `th`. One that spans a whole later row titles the rows below it."""
    for number, row in enumerate(grid):
        cells = [cell for cell in row if cell and cell.children]
        is_title = number and len(set(row)) == 1
        if (
            is_title
            or not cells
            or any(c.tag != "th" for c in cells)
            or _lacks_values(grid, number)
        ):
            return number or declared
    return min(len(grid), 1)


def _lacks_values(grid: list[list[Node | None]], number: int) -> bool:
    """Whether a row whose only text is in `th` is one of data, with its own heading and no more."""
    tags = [cell.tag if cell else "td" for cell in grid[number]]
    if tags[0] != "th" or tags[-1] != "td":
        return False
    below = [[cell and cell.tag for cell in row] for row in grid[number + 1 : number + 2]]
    return tags.count("th") == 1 or below == [tags]


def _distinct(names: list[str]) -> list[str]:
    """A column with no heading takes its number, and a repeated heading takes a count."""
    keys: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for number, name in enumerate(names, 1):
        key = name = name or str(number)
        while key in keys:
            counts[name] += 1
            key = f"{name} {counts[name] + 1}"
        keys[key] = None
    return list(keys)
