"""The types of the columns that `chaser crawl` writes, for outputs that must know them at once."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from chaser_trio.extract.templates.fields import ALL, type_of
from chaser_trio.items.kinds import class_with

if TYPE_CHECKING:
    from chaser_trio.no_code.extraction import Extraction

WHERE_FOUND = {"url", "depth", "id"}  # fields that say nothing of the item itself


def row_class(fields: Mapping[str, str], extraction: "Extraction | None") -> type:
    """It leaves out the columns that every row has a value for, and those of text."""
    own = {name.removesuffix(ALL): type_of(name, query) for name, query in fields.items()}
    return class_with({**(extraction.types if extraction else {}), **own})
