"""What a client may ask for, and what it is told."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Optional

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, create_model

from chaser_trio import urls
from chaser_trio.api import schedule
from chaser_trio.extract.query.selector import check_css
from chaser_trio.extract.templates.fields import check_query
from chaser_trio.settings.fields import FIELDS, SettingValues, check

SHOWN_URLS = 10

JsonObject = dict[str, Any]
Status = Literal["pending", "running", "paused", "finished", "cancelled", "failed"]
Outcome = Literal["good", "suspect", "failed", "cancelled"]


def _url(text: str) -> str:
    urls.parse(text)
    return text


def _css(query: str) -> str:
    check_css(query)
    return query


def _query(query: str) -> str:
    check_query(query)
    return query


Url = Annotated[str, Field(max_length=8192), AfterValidator(_url)]
Css = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_css)]
FieldQuery = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_query)]
Text = Annotated[str, Field(min_length=1, max_length=200)]
CronLine = Annotated[Text, AfterValidator(schedule.check_line)]
Zone = Annotated[Text, AfterValidator(schedule.check_zone)]
Value = Annotated[str, Field(max_length=2_000)]
Examples = Annotated[
    dict[Text, Value | Annotated[list[Value], Field(max_length=100)]],
    Field(max_length=100, description="Texts that the page shows, to learn the selectors from."),
]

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
    "min_items": 10**12,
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
    arguments: dict[Text, Value] = Field(
        default={}, max_length=100, description="Texts for the trapper's constructor."
    )
    schedule: CronLine | None = Field(default=None, description="A cron line for further passes.")
    timezone: Zone | None = Field(default=None, description="That line's; by default the server's.")
    notify: bool = Field(default=True, description="Send alerts to the server's destinations.")
    urls: list[Url] = Field(default=[], max_length=10_000)
    fields: dict[Text, FieldQuery] = Field(
        default={}, max_length=100, description="Names and CSS; `name[]` takes all matches."
    )
    each: Css | None = Field(default=None, description="Make an item of each match.")
    extract: Literal["products", "articles", "records"] | None = Field(
        default=None, description="Read items of this kind, with no selectors."
    )
    scroll: bool = Field(default=False, description="Render, and scroll until nothing more comes.")
    # Plain text, since one regular expression could stall every job.
    include: list[Text] = Field(
        default=[], max_length=100, description="Follow only URLs that contain one of these."
    )
    exclude: list[Text] = Field(
        default=[], max_length=100, description="Follow no URL that contains one of these."
    )
    sitemap: bool = Field(default=False, description="`urls` are sitemaps.")
    documents: bool = Field(default=False, description="Also visit PDF, Office and text files.")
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

    def edited(self, edits: JsonObject) -> "CrawlRequest":
        """With these values, and without those that are None. Raises `ValidationError`."""
        merged = self.model_dump(exclude_defaults=True) | edits
        known = CrawlRequest.model_fields
        kept = {k: v for k, v in merged.items() if v is not None or k not in known}
        return CrawlRequest.model_validate(kept)

    def shown(self) -> JsonObject:
        """What was asked for, with only the first URLs, and without their passwords."""
        given = self.model_dump(exclude_defaults=True, exclude={"urls"})
        if self.arguments:
            given["arguments"] = {k: urls.without_password(v) for k, v in self.arguments.items()}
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


class PreviewRequest(CrawlRequest):
    """What a job would be asked. With `examples`, its `fields` and `each` are learnt."""

    examples: Examples = {}


class Refused(Exception):
    """A request is well formed, but one of its fields asks for what this server does not do."""

    def __init__(self, field: str, why: str) -> None:
        super().__init__(f"{field}: {why}")
        self.field, self.why = field, why


class MendView(BaseModel):
    field: str | None = Field(description="Null if the selector is for `each`.")
    selector: str
    right: int = Field(description="For how many of the items tried it gives the known value.")
    tried: int
    is_exact: bool = Field(description="False if the page now writes the values in another way.")


class JobView(BaseModel):
    id: str
    name: str
    status: Status
    error: str | None
    created: datetime
    started: datetime = Field(description="When the latest pass was queued.")
    ended: datetime | None
    outcome: Outcome | None = Field(description="Of the latest pass, once it has ended.")
    next_run: datetime | None
    schedule_text: str | None
    shown_pass: int = Field(description="The last good pass or, if there is none, the latest.")
    shown_ended: datetime | None
    total: int = Field(description="Items of `shown_pass` that can be read.")
    latest_total: int = Field(description="Items of the latest pass that can be read.")
    bottleneck: str | None = Field(description="What limits the crawl now, as a sentence.")
    pass_number: int = Field(description="The latest pass, which the stats are of.")
    changes: int | None = Field(description="Rows of changes, if `shown_pass` was compared.")
    key: list[str] | None = Field(description="What items are known by; if empty, by all values.")
    key_is_found: bool = Field(description="The request does not name it.")
    mends: list[MendView] = Field(description="Selectors that would mend a suspect pass.")
    mend: JsonObject | None = Field(description="The edit that applies them all.")
    suspect: bool = Field(description="The changes are withheld until they are accepted.")
    problems: list[str] = Field(description="What the result lacks and why, as sentences.")
    request: JsonObject = Field(description=f"With the first {SHOWN_URLS} URLs, and no password.")
    stats: JsonObject


class PassView(BaseModel):
    """Of the earlier passes in a folder of format 2, only the end, items and changes are known."""

    number: int
    started: datetime | None = None
    ended: datetime
    outcome: Outcome | None = None
    cause: str | None = Field(default=None, description="Why it is not good.")
    items: int
    pages: int | None = None
    failures: int | None = None
    changes: dict[str, int] | None = Field(description="New, changed and gone, if it was compared.")
    has_rows: bool = Field(default=True, description="Its changes are still kept.")


class PassPage(BaseModel):
    passes: list[PassView]
    total: int


class ItemState(BaseModel):
    number: int = Field(serialization_alias="pass")
    time: datetime
    change: str | None = Field(description="Null for how the item stood when the history begins.")
    item: JsonObject


class ItemHistory(BaseModel):
    values: list[ItemState]


class Preview(BaseModel):
    url: str = Field(description="The first page that was read.")
    rows: list[JsonObject]
    total: int = Field(description="Rows on the pages that were read.")
    pages: int
    fields: dict[str, str]
    each: str | None
    key: list[str]
    notes: list[str]


class DestinationView(BaseModel):
    name: str = Field(description="Its kind and place, and never its address.")
    waiting: int = Field(description="Alerts that it has not yet had.")
    problem: str | None


class Overview(BaseModel):
    has_token: bool
    timezone: str
    destinations: list[DestinationView]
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
