"""A traceback as plain data and back, so that it prints the same in another process."""

import ast
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from types import CodeType, TracebackType
from typing import NamedTuple


class Place(NamedTuple):
    """Where one frame stood. Columns are -1 where they are not known."""

    file: str
    function: str
    line: int
    end_line: int
    column: int
    end_column: int


def places_of(traceback: TracebackType | None) -> list[Place]:
    """Where each frame of a traceback stood, the outermost first."""
    places = []
    while traceback:
        code, line = traceback.tb_frame.f_code, max(traceback.tb_lineno or 1, 1)
        positions = islice(code.co_positions(), max(traceback.tb_lasti, 0) // 2, None)
        _, end_line, column, end_column = next(positions, (None, None, None, None))
        if end_line is None or column is None or end_column is None or end_line < line:
            end_line, column, end_column = line, -1, -1
        places.append(Place(code.co_filename, code.co_name, line, end_line, column, end_column))
        traceback = traceback.tb_next
    return places


def traceback_of(places: Sequence[Place]) -> TracebackType | None:
    """The reverse of `places_of`. Frames cannot be constructed, so code is run to make each."""
    traceback = None
    for place in reversed(places):
        try:
            exec(_failing_code(place), {})
        except NameError as error:
            raised = error.__traceback__ and error.__traceback__.tb_next
            assert raised
            traceback = TracebackType(traceback, raised.tb_frame, raised.tb_lasti, place.line)
    return traceback


@lru_cache(1024)
def _failing_code(place: Place) -> CodeType:
    name = ast.Name(
        "undefined",
        ast.Load(),
        lineno=place.line,
        end_lineno=place.end_line,
        col_offset=place.column,
        end_col_offset=place.end_column,
    )
    return compile(ast.Expression(name), place.file, "eval").replace(co_name=place.function)
