"""What a client may ask for, and what it is told."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Optional

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from chaser_trio import urls
from chaser_trio.extract.query.selector import check_css
from chaser_trio.settings.fields import FIELDS, SettingValues, check

SHOWN_URLS = 10

JsonObject = dict[str, Any]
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

# The settings that a request may carry, each with the most that it may ask for. The others stay
# with the operator, since they name files or open a way to private addresses.
_CEILINGS = {
    "concurrency": 256,
    "host_concurrency": 64,
    "download_delay": 3600,
    "timeout": 600,
    "max_retries": 20,
    "max_pages": 10**12,
    "max_items": 10**12,
    "max_seconds": 10**9,
    "max_failures": 10**12,
    "max_pages_per_host": 10**12,
    "max_depth": 10**6,
    "strategy": None,
    "render": None,
}
REQUEST_SETTINGS = {*_CEILINGS, "user_agent"}


def _capped(name: str) -> tuple[object, None]:
    """The setting's own type and lower bound, with its ceiling and no default."""
    field = FIELDS[name]
    return Optional[Annotated[field.annotation, field.rule, Field(le=_CEILINGS[name])]], None  # noqa: UP045


if TYPE_CHECKING:
    _CappedSettings = BaseModel
else:
    _CappedSettings = create_model("_CappedSettings", **{name: _capped(name) for name in _CEILINGS})


class CrawlRequest(_CappedSettings):
    """Either `trapper`, or `urls` with the options after it."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        json_schema_extra={
            "examples": [
                {"urls": ["http://127.0.0.1:8765/"], "fields": {"title": "h1"}},
                {"urls": ["https://books.example/"], "max_pages": 100},
            ]
        },
    )

    user_agent: str | None = Field(default=None, max_length=500, pattern=r"^[!-~][ -~]*$")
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
    markdown: bool = Field(default=False, description="Add each page's main content as Markdown.")
    sections: bool = Field(default=False, description="Make an item of each section of that.")
    max_chars: int | None = Field(
        default=None, ge=100, description="Cut longer sections into pieces of this length."
    )
    changes: Text | Annotated[list[Text], Field(min_length=1, max_length=100)] | None = Field(
        default=None, description="The field, or fields, by which an item is known in each pass."
    )

    @property
    def key_names(self) -> list[str]:
        """The fields that `changes` names."""
        return [self.changes] if isinstance(self.changes, str) else self.changes or []

    def settings(self) -> SettingValues:
        """The settings that the request gives."""
        return check(self.model_dump(include=REQUEST_SETTINGS, exclude_none=True), "the request")

    def shown(self) -> JsonObject:
        """What was asked for, with only the first URLs, and without their passwords."""
        given = self.model_dump(exclude_defaults=True, exclude={"urls"})
        first = [urls.without_password(urls.parse(url).href) for url in self.urls[:SHOWN_URLS]]
        return {"urls": first, **given} if first else given

    @property
    def name(self) -> str:
        """The job's name: its trapper, or its first URL."""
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
    pass_number: int = Field(description="The items and the stats are those of this pass.")
    changes: int | None = Field(description="Rows of changes, once a later pass is compared.")
    suspect: bool = Field(description="The changes are withheld until they are accepted.")
    problems: list[str] = Field(description="What the result lacks and why, as sentences.")
    request: JsonObject = Field(description=f"With the first {SHOWN_URLS} URLs, and no password.")
    stats: JsonObject


class Overview(BaseModel):
    total: int = Field(description="Jobs in all.")
    by_status: dict[Status, int]
    formats: list[str] = Field(description="The endings of the files that can be downloaded.")


class FailureView(BaseModel):
    url: str
    reason: str
    status: int | None
    detail: str
    source: str | None = Field(description="The page that first linked to it; null for a seed.")
    redirected_from: str | None = Field(description="The URL in that link, if it is another.")


class FailurePage(BaseModel):
    failures: list[FailureView]
    total: int = Field(description="Of the reason that was asked for.")
    reasons: dict[str, int]


class ItemPage(BaseModel):
    items: list[JsonObject]
    total: int


class Problem(BaseModel):
    detail: str
