"""What a crawl produces."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from pydantic import BaseModel, ConfigDict

# What a callback yields and a store takes: a pydantic model, a dict or a TypedDict.
ItemLike: TypeAlias = BaseModel | Mapping[str, Any]


class Item(BaseModel):
    """A scraped record. A misspelt field is an error, and not a column silently lost."""

    model_config = ConfigDict(extra="forbid")
