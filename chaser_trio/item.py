"""What a crawl produces."""

from pydantic import BaseModel, ConfigDict


class Item(BaseModel):
    """A scraped record. A misspelt field is an error, and not a column silently lost."""

    model_config = ConfigDict(extra="forbid")
