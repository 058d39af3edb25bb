"""What a crawl produces."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, TypeAlias

import attrs
from pydantic import BaseModel, ConfigDict


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


# What a callback yields and a store takes.
ItemLike: TypeAlias = BaseModel | Mapping[str, Any] | _Dataclass | attrs.AttrsInstance


class Item(BaseModel):
    """A scraped record. A misspelt field is an error, and not a column silently lost."""

    model_config = ConfigDict(extra="forbid")


class File(BaseModel):
    """A download that is whole and on disk. It can be an item, or a value in one."""

    model_config = ConfigDict(frozen=True)

    url: str
    """The URL that was asked for."""
    path: str
    """Where the file is, starting with `files_dir`."""
    size: int
    """Its length in bytes."""
    sha256: str
    """The hash of its content, in hexadecimal."""
    content_type: str | None = None
    """The Content-Type that the server gave it, if any."""
