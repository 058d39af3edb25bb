"""What the stores that write a file of columns share.

A name with `{date}` or `{pass}` makes a *series* of files. Each checkpoint of one carries its
`Shape`, and the next pass begins with that. So a quiet day has the columns of the day before.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from chaser_trio.items.storable import JsonValue
from chaser_trio.pipeline.stage import Resume
from chaser_trio.pipeline.stores.buffered import IfExists, PartedStore, Record
from chaser_trio.pipeline.stores.shape import Shape
from chaser_trio.runtime.logs import Log


class TableStore(PartedStore[Record]):
    """A store that knows more of its columns than its rows show."""

    def __init__(self, if_exists: IfExists) -> None:
        super().__init__(if_exists)
        self._shape = Shape()
        self._item_classes: tuple[type, ...] = ()
        self._series = ""
        self._predecessor: Mapping[str, Any] = {}  # the checkpoint of the series' latest other file

    def _columns_of(self, shape: Shape) -> Mapping[str, object]:
        """The columns of a file of this shape, with their types if the format has any."""
        return dict.fromkeys(shape.names)

    def _expect(self, item_class: type) -> None:
        if item_class not in self._item_classes:
            self._item_classes += (item_class,)
            self._shape.declare(item_class)
            self._state = None

    def _join_series(self, series: str, earlier: Iterable[JsonValue]) -> None:
        own = (each for each in earlier if isinstance(each, dict) and each.get("series") == series)
        self._series, self._shape = series, Shape()
        self._predecessor = max(own, key=lambda state: state["pass"], default={})

    def _restore_shape(self, resume: Resume) -> None:
        """Called as a run begins, before the output is made."""
        is_own = self._series and resume.state and "shape" in resume.state
        self._shape = _shape_in(resume.state if is_own else self._predecessor)
        self._shape.is_one_of_many = bool(self._series or resume.worker)
        for item_class in self._item_classes:
            self._shape.declare(item_class)

    def _position(self) -> JsonValue:
        position = super()._position()
        if not self._series:
            return position
        assert isinstance(position, dict)
        shape, number = msgspec.to_builtins(self._shape), self._resume.pass_number
        return position | {"series": self._series, "pass": number, "shape": shape}

    def _succeeded(self) -> None:
        """A file with no columns would hide those of the others, so a series gets none."""
        if not self._series or self._shape.names or self._output.keeps_old_data:
            super()._succeeded()
        else:
            Log().info("no file is written, since no pass has had a row yet", path=self.name)
        if (former := _shape_in(self._predecessor)).names:
            before, now = self._columns_of(former), self._columns_of(self._shape)
            if differing := [
                name for name in now if name not in before or now[name] != before[name]
            ]:
                Log().warning(
                    "columns are new or of another type than in earlier files; "
                    "read the files together by name, as with DuckDB's union_by_name",
                    path=self.name,
                    columns=", ".join(differing),
                )


def _shape_in(state: Mapping[str, Any]) -> Shape:
    return msgspec.convert(state.get("shape", {}), Shape)
