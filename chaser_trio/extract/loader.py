"""Collect an item's fields one by one, and clean each on the way."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from types import NoneType
from typing import (
    Annotated,
    Any,
    Generic,
    Protocol,
    Self,
    TypeVar,
    cast,
    overload,
)

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, create_model

from chaser_trio.errors import SettingsError, suggest
from chaser_trio.extract.query.selector import SelectorList
from chaser_trio.items.kinds import classes_in, declared_fields, fields_of, is_record_class
from chaser_trio.runtime.logs import Log

ItemT = TypeVar("ItemT")
Processor = Callable[[Any], Any]  # gets the list of values, or the result of the one before it


class Queryable(Protocol):
    """A response, a selector or a list of selectors."""

    def css(self, query: str) -> SelectorList: ...
    def xpath(self, query: str) -> SelectorList: ...


class ItemLoader(Generic[ItemT]):
    """Builds an item, field by field. Its class is a pydantic model, a dataclass or an attrs class.

    As in Scrapy, an `item` may stand for its class. Its values are kept where nothing is found.

    Queries go to `selector`, a part of a page, or else to the whole `response`.

    Values for one field add up. A list field gets them all, and any other field the first, so a
    second query for a field is its fallback.
    """

    @overload
    def __init__(
        self,
        item_class: type[ItemT],
        *,
        response: Queryable | None = None,
        selector: Queryable | None = None,
    ) -> None: ...
    @overload
    def __init__(
        self, item: ItemT, *, response: Queryable | None = None, selector: Queryable | None = None
    ) -> None: ...
    def __init__(  # type: ignore[misc]  # an item given by position comes as `item_class`
        self,
        item_class: type[ItemT] | ItemT | None = None,
        *,
        item: ItemT | None = None,
        response: Queryable | None = None,
        selector: Queryable | None = None,
    ) -> None:
        if (given := item_class if item is None else item) is None:
            raise SettingsError("an ItemLoader takes the item's class as its first argument")
        self._item_class = cast(type[ItemT], given if isinstance(given, type) else type(given))
        kind: type = self._item_class
        self._model = _model_of(kind)
        self._fields = {
            (field.alias or name) if self._model is not kind else name: field
            for name, field in self._model.model_fields.items()
        }
        self._preset = {} if isinstance(given, type) else fields_of(given)
        self._source = response if selector is None else selector
        self._values: dict[str, list[object]] = {}

    def add_value(self, field: str, value: object, *, processor: Processor | None = None) -> Self:
        """Add one value or several. `processor` gets them as a list, and gives what to add."""
        if field not in self._fields:
            hint = suggest(field, self._fields)
            raise SettingsError(f"{self._item_class.__name__} has no field {field!r}{hint}")
        values = _as_list(value)
        self._values.setdefault(field, []).extend(
            _as_list(processor(values)) if processor else values
        )
        return self

    def add_css(self, field: str, query: str, *, processor: Processor | None = None) -> Self:
        """Add all that a CSS query matches, as `add_value` does."""
        return self.add_value(field, self._page().css(query).getall(), processor=processor)

    def add_xpath(self, field: str, query: str, *, processor: Processor | None = None) -> Self:
        """Add all that an XPath query matches, as `add_value` does."""
        return self.add_value(field, self._page().xpath(query).getall(), processor=processor)

    def load(self) -> ItemT:
        """Validate the item. A field for which nothing was found keeps its default."""
        _warn_of_processors(frozenset(dir(self)))
        data = {n: v for n, v in self._preset.items() if n in self._fields and v is not None}
        for name, values in self._values.items():
            if name in data and not values:
                continue
            field = self._fields[name]
            kinds = list(classes_in(field.annotation))
            if any(map(_holds_many, kinds)):
                if values or field.is_required():
                    data[name] = values
            elif values:
                data[name] = values[0]
            elif field.is_required() and NoneType in kinds:
                data[name] = None
        valid = self._model.model_validate(data, by_name=True)
        if isinstance(valid, self._item_class):
            return valid
        fields = self._model.model_fields
        return self._item_class(
            **{fields[name].alias or name: getattr(valid, name) for name in valid.model_fields_set}
        )

    load_item = load
    """Scrapy's name for `load`."""

    def _page(self) -> Queryable:
        if self._source is None:
            raise SettingsError("to run a query, an ItemLoader needs response= or selector=")
        return self._source


@lru_cache(maxsize=256)
def _model_of(kind: type) -> type[BaseModel]:
    """The model that converts and checks an item's values, made to match its class."""
    if not is_record_class(kind):
        if issubclass(kind, BaseModel):
            return kind
        raise SettingsError(
            "an ItemLoader needs a pydantic model, a dataclass or an attrs class, "
            f"not {kind.__name__}"
        )
    fields: dict[str, Any] = {  # numbered, since a model has attributes that a name may clash with
        f"field_{number}": (
            Annotated[field.annotation, SkipValidation]
            if field.has_converter
            else field.annotation,
            Field(... if field.is_required else None, alias=field.argument),
        )
        for number, field in enumerate(declared_fields(kind).values())
        if field.argument
    }
    config = ConfigDict(arbitrary_types_allowed=True)
    return create_model(kind.__name__, __config__=config, **fields)


@lru_cache(maxsize=256)
def _warn_of_processors(attributes: frozenset[str]) -> None:
    """Scrapy's loaders have their processors as attributes."""
    for name in sorted(attributes):
        if name.endswith(("_in", "_out", "put_processor")):
            Log().warning("a loader's attribute is ignored", name=name, use="processor=")


def strip(values: object) -> list[Any]:
    """Trim each text, and drop those that are then empty."""
    trimmed = (value.strip() if isinstance(value, str) else value for value in _as_list(values))
    return [value for value in trimmed if value != ""]


def first(default: object = None) -> Processor:
    """Make a processor that takes the first value, or `default` if there is none."""
    return lambda values: next(iter(_as_list(values)), default)


def join(separator: str = " ") -> Processor:
    """Make a processor that joins the values into one text."""
    return lambda values: separator.join(map(str, _as_list(values)))


def compose(*processors: Processor) -> Processor:
    """Make a processor that passes each one's result to the next, and stops at None."""

    def composed(value: object) -> object:
        for processor in processors:
            if value is None:
                break
            value = processor(value)
        return value

    return composed


def _as_list(value: object) -> list[object]:
    if isinstance(value, SelectorList):
        return list(value.getall())
    if isinstance(value, list | tuple | set | frozenset | Iterator):
        return list(value)
    return [] if value is None else [value]


def _holds_many(kind: object) -> bool:
    if not isinstance(kind, type):
        return False
    return issubclass(kind, Collection) and not issubclass(kind, str | bytes | Mapping)
