"""What a client may ask for, and what it is told.

`Limits` lists every setting that a request may carry. The others stay with the operator, since
they name files or open a way to private addresses.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from chaser_trio import urls
from chaser_trio.extract.selector import check_css

Status = Literal["pending", "running", "paused", "finished", "cancelled", "failed"]


def _url(text: str) -> str:
    urls.parse(text)
    return text


def _css(query: str) -> str:
    check_css(query)
    return query


Url = Annotated[str, Field(max_length=8192), AfterValidator(_url)]
Css = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_css)]
Text = Annotated[str, Field(min_length=1, max_length=200)]
Count = Annotated[int, Field(ge=1, le=10**12)]


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    concurrency: int | None = Field(default=None, ge=1, le=256)
    host_concurrency: int | None = Field(default=None, ge=1, le=64)
    download_delay: float | None = Field(default=None, ge=0, le=3600)
    timeout: float | None = Field(default=None, gt=0, le=600)
    max_retries: int | None = Field(default=None, ge=0, le=20)
    max_pages: Count | None = None
    max_items: Count | None = None
    max_seconds: float | None = Field(default=None, gt=0, le=10**9)
    max_pages_per_host: Count | None = None
    max_depth: int | None = Field(default=None, ge=0, le=10**6)
    strategy: Literal["bfs", "dfs"] | None = None
    user_agent: str | None = Field(default=None, max_length=500, pattern=r"^[!-~][ -~]*$")

    def settings(self) -> dict[str, Any]:
        return self.model_dump(include=set(Limits.model_fields), exclude_none=True)


class CrawlRequest(Limits):
    """Either `trapper`, or `urls` with the options after it."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"urls": ["https://books.example/"], "fields": {"title": "h1"}}]
        }
    )

    trapper: Text | None = Field(default=None, description="module:Class")
    urls: list[Url] = Field(default=[], max_length=10_000)
    fields: dict[Text, Css] = Field(
        default={}, max_length=100, description="Names and CSS; `name[]` takes all matches."
    )
    each: Css | None = Field(default=None, description="Make an item of each match.")
    # Plain text, since one regular expression could stall every job.
    include: list[Text] = Field(
        default=[], max_length=100, description="Follow only URLs that contain one of these."
    )
    exclude: list[Text] = Field(
        default=[], max_length=100, description="Follow no URL that contains one of these."
    )
    sitemap: bool = Field(default=False, description="`urls` are sitemaps.")

    @property
    def name(self) -> str:
        if self.trapper:
            return self.trapper
        more = f" and {len(self.urls) - 1:,} more" if len(self.urls) > 1 else ""
        first = urls.parse(self.urls[0])
        return f"{first.host}{first.pathname.removesuffix('/')}"[:200] + more


class Refused(Exception):
    """A request is well formed, but one of its fields asks for what this server does not do."""

    def __init__(self, field: str, why: str) -> None:
        super().__init__(f"{field}: {why}")
        self.field, self.why = field, why


class JobView(BaseModel):
    id: str
    name: str
    status: Status
    error: str | None
    created: datetime
    ended: datetime | None
    total: int = Field(description="Items that can be read.")
    bottleneck: str | None = Field(description="What limits the crawl now, as a sentence.")
    stats: dict[str, Any]


class ItemPage(BaseModel):
    items: list[dict[str, Any]]
    total: int


class Problem(BaseModel):
    detail: str
