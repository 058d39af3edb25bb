"""Every setting, defined once for `Engine`, `[tool.chaser]`, `CHASER_*` and the command line."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, TypedDict, Unpack, cast, get_args

from msgspec import Struct, structs
from pydantic_core import ValidationError

from chaser_trio.errors import SettingsError, suggest
from chaser_trio.runtime.reprs import repr_without
from chaser_trio.settings import rules as t
from chaser_trio.settings import scrapy
from chaser_trio.version import VERSION

_PREFIX = "CHASER_"
# Read by `chaser serve` and `chaser watch`; no setting of a crawl.
_OTHER_VARIABLES = {"CHASER_NOTIFY", "CHASER_TOKEN"}
_JSON = ("headers", "cookies")  # in the environment
_JSON_OR_TEXT = ("user_agent", "proxy")


class Settings(Struct, frozen=True, kw_only=True):
    """The settings of one crawl, as `resolve` has checked them."""

    concurrency: Annotated[t.Count, "Requests in flight in all."] = 16
    host_concurrency: Annotated[t.Count, "Requests in flight to one host."] = 4
    processes: Annotated[t.Processes, "Processes that run callbacks."] = 1
    download_delay: Annotated[t.Delay, "Least seconds between requests to one host."] = 0
    obey_robots: Annotated[t.Switch, "Obey robots.txt and robots meta tags."] = True
    user_agent: Annotated[t.UserAgents, "The User-Agent; of several, each host gets one."] = (
        f"chaser-trio/{VERSION}"
    )
    headers: Annotated[t.HeaderFields, "Headers for every request."] = {}
    cookies: Annotated[t.HeaderFields, "Cookies for the seeds' hosts."] = {}
    proxy: Annotated[t.Proxy, "An http, https or socks5 proxy URL."] = None
    http_client: Annotated[Literal["builtin", "httpx"], "What sends the requests."] = "builtin"
    http2: Annotated[t.Switch, "Use HTTP/2 where a server offers it."] = True
    verify: Annotated[t.Verify, "Verify TLS, or name a CA file."] = True
    timeout: Annotated[t.Seconds, "Seconds for a whole request, or of silence in a download."] = 30
    max_retries: Annotated[t.CountFromZero, "Further tries after a passing failure."] = 3
    follow_redirects: Annotated[t.Switch, "Follow redirects."] = True
    max_redirects: Annotated[t.CountFromZero, "Hops in one chain of redirects."] = 20
    max_body_bytes: Annotated[t.Count, "Largest body, after decompression."] = 64 << 20
    files_dir: Annotated[t.Folder, "Save downloads in this folder."] = Path("files")
    max_file_bytes: Annotated[t.Count, "Largest download."] = 16 << 30
    max_bytes_per_second: Annotated[
        t.CountOrNone, "Read pages and files no faster than this, all together."
    ] = None
    max_pages: Annotated[t.CountOrNone, "Stop this run after so many pages."] = None
    max_items: Annotated[t.CountOrNone, "Stop this run after so many items."] = None
    min_items: Annotated[t.CountOrNone, "Fail if the crawl finishes with fewer items."] = None
    max_seconds: Annotated[t.SecondsOrNone, "Stop this run after so long."] = None
    max_failures: Annotated[
        t.CountOrNone, "Stop this run, as a failure, after so many failed URLs."
    ] = None
    max_pages_per_host: Annotated[t.CountOrNone, "Skip a host's further pages."] = None
    max_depth: Annotated[t.Depth, "Links to follow from a seed, in a row."] = None
    strategy: Annotated[Literal["bfs", "dfs"], "Breadth first or depth first."] = "bfs"
    trap_guards: Annotated[t.Switch, "Leave endless calendars and repeating paths."] = True
    stay_open: Annotated[t.Switch, "Wait for more requests when none is pending."] = False
    allow_private: Annotated[t.Switch, "Let public seeds lead to private addresses."] = False
    frontier_db: Annotated[t.PathOrUrl, "Keep the state in this SQLite file or redis:// URL."] = (
        None
    )
    retry_failed: Annotated[t.Switch, "Queue the state's failed URLs again."] = False
    recrawl: Annotated[t.Switch, "If the state's pass is finished, begin the next."] = False
    accept_changes: Annotated[t.Switch, "Give the changes of a suspect pass."] = False
    cache_dir: Annotated[t.PathOrNone, "Keep responses in this folder."] = None
    cache_mode: Annotated[
        Literal["http", "replay", "offline"],
        "Obey cache headers; keep everything; or never use the network.",
    ] = "http"
    max_cache_bytes: Annotated[
        t.CountOrNone, "Keep the cache under this size; the longest unused go first."
    ] = None
    browser: Annotated[t.Switch, "Let requests use a real browser."] = False
    render: Annotated[
        Literal["asked", "auto"], "Render the pages that ask for it; or also those that need it."
    ] = "asked"
    browser_path: Annotated[t.PathOrNone, "The Chromium program to start."] = None
    browser_sandbox: Annotated[t.Switch, "Refuse to run Chromium without its sandbox."] = True
    stats_interval: Annotated[t.Seconds, "Seconds between reports of the stats."] = 60
    checkpoint_interval: Annotated[t.Seconds, "Seconds between commits of the state."] = 1
    job_name: Annotated[t.Name, "Names the crawl in logs, metrics and Redis."] = None

    @property
    def has_browser(self) -> bool:
        """Whether any page may be rendered."""
        return self.browser or self.render == "auto"

    def replace(self, **changes: "Unpack[SettingValues]") -> Self:
        """A copy with these values, which are not checked."""
        return structs.replace(self, **changes)

    __repr__ = repr_without("headers", "cookies", "proxy", "frontier_db")


class Setting(NamedTuple):
    """What `Settings` declares of one setting."""

    annotation: object
    rule: t.ValueRule
    description: str
    default: object


def _field(name: str) -> Setting:
    annotation, *rules, description = get_args(Settings.__annotations__[name])
    rule = rules[0] if rules else t.ValueRule.one_of(get_args(annotation))
    return Setting(annotation, rule, description, getattr(Settings(), name))


FIELDS = {name: _field(name) for name in Settings.__struct_fields__}


class SettingsButBrowser(TypedDict, total=False):
    """The twin of `Settings` for type checkers, which a test holds to it.

    `browser` is left to subclasses, since an `Engine` also takes a `BrowserPool` there.
    """

    concurrency: int
    host_concurrency: int
    processes: int
    download_delay: float
    obey_robots: bool
    user_agent: str | Sequence[str]
    headers: Mapping[str, str]
    cookies: Mapping[str, str]
    proxy: str | Mapping[str, str] | None
    http_client: Literal["builtin", "httpx"]
    http2: bool
    verify: bool | str | Path
    timeout: float
    max_retries: int
    follow_redirects: bool
    max_redirects: int
    max_body_bytes: int
    files_dir: str | Path
    max_file_bytes: int
    max_bytes_per_second: int | None
    max_pages: int | None
    max_items: int | None
    min_items: int | None
    max_seconds: float | None
    max_failures: int | None
    max_pages_per_host: int | None
    max_depth: int | None
    strategy: Literal["bfs", "dfs"]
    trap_guards: bool
    stay_open: bool
    allow_private: bool
    frontier_db: str | os.PathLike[str] | None
    retry_failed: bool
    recrawl: bool
    accept_changes: bool
    cache_dir: str | Path | None
    cache_mode: Literal["http", "replay", "offline"]
    max_cache_bytes: int | None
    render: Literal["asked", "auto"]
    browser_path: str | Path | None
    browser_sandbox: bool
    stats_interval: float
    checkpoint_interval: float
    job_name: str | None


class SettingValues(SettingsButBrowser, total=False):
    """The type of a dict of settings, as in `custom_settings` or `Engine(**values)`."""

    browser: bool


def check(values: Mapping[str, object], source: str) -> SettingValues:
    """Convert and validate some settings, naming their `source` in any error."""
    if unknown := [name for name in values if name not in FIELDS]:
        raise SettingsError(_refusal(unknown, source))
    checked = {}
    for name, value in values.items():
        try:
            checked[name] = FIELDS[name].rule.apply(value)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise SettingsError(f"the setting {name} in {source}: {cause}") from None
    return cast(SettingValues, checked)


def _refusal(unknown: Sequence[str], source: str) -> str:
    """It names them all, since a spider that is being ported has many."""
    first, *others = unknown
    more = "".join(f" (also {name!r}{_advice(name)})" for name in others)
    return f"unknown setting {first!r} in {source}{_advice(first)}{more}"


def _advice(name: str) -> str:
    instead = scrapy.INSTEAD.get(name)
    return f"; use {instead}" if instead else suggest(name.lower(), FIELDS)


def resolve(arguments: Mapping[str, object], custom: Mapping[str, object]) -> Settings:
    """Combine the sources of settings, weakest first."""
    values = {**_from_pyproject(), **custom, **_from_environment(), **arguments}
    settings = Settings().replace(**check(values, "the arguments"))
    if settings.cache_mode != "http" and not (settings.cache_dir or settings.recrawl):
        raise SettingsError(f"cache_mode {settings.cache_mode!r} needs cache_dir (--cache-dir)")
    return settings


def _from_pyproject() -> Mapping[str, object]:
    here = Path.cwd()
    paths = (folder / "pyproject.toml" for folder in (here, *here.parents))
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        return {}
    import tomllib

    try:
        tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {})
    except UnicodeDecodeError:
        raise SettingsError(f"cannot read {path}: it is not saved as UTF-8") from None
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read {path}: {error}") from None
    for name in tools.keys() & {"chaser-trio", "chaser_trio"}:
        warnings.warn(f"[tool.{name}] of {path} is ignored; write [tool.chaser]", stacklevel=2)
    if not isinstance(table := tools.get("chaser", {}), dict):
        raise SettingsError(f"tool.chaser in {path} must be one table: write [tool.chaser]")
    values = {name.replace("-", "_"): value for name, value in table.items()}
    checked = dict(check(values, f"[tool.chaser] of {path}"))
    for name, value in checked.items():  # so that a run from a subfolder finds the same state
        if isinstance(value, Path):
            checked[name] = path.parent / value
        elif name == "frontier_db" and isinstance(value, str) and "://" not in value:
            checked[name] = str(path.parent / Path(value).expanduser())
    return checked


def _from_environment() -> SettingValues:
    known = {_PREFIX + name.upper(): name for name in FIELDS}
    variables = {name.upper(): text for name, text in os.environ.items()}
    values = {}
    for variable, text in sorted(variables.items()):
        if name := known.get(variable):
            if text and (value := _decoded(name, text)) is not None:
                values[name] = value
        elif variable.startswith(_PREFIX) and variable not in _OTHER_VARIABLES:
            warnings.warn(f"unknown variable {variable}{suggest(variable, known)}", stacklevel=2)
    return check(values, "the environment")


def _decoded(name: str, text: str) -> object:
    try:
        return json.loads(text) if name in _JSON + _JSON_OR_TEXT else text
    except ValueError as error:
        if name in _JSON_OR_TEXT:
            return text
        raise SettingsError(f"{_PREFIX}{name.upper()} is not valid JSON: {error}") from None
