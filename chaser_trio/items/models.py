"""What a crawl produces."""

from pydantic import BaseModel, ConfigDict


class Item(BaseModel):
    """A pydantic model for an item. A misspelt field is an error, not a column silently lost."""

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
