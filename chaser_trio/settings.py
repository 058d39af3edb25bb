"""Every setting, defined once for `Engine`, `[tool.chaser]`, `CHASER_*` and the command line."""

import os
import tomllib
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypedDict, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from chaser_trio.errors import SettingsError, suggest
from chaser_trio.request import checked_headers
from chaser_trio.version import VERSION

Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]

_PREFIX = "CHASER_"
# Read by `chaser serve` and `chaser watch`; no setting of a crawl.
_OTHER_VARIABLES = {"CHASER_TOKEN"}


class Settings(BaseModel):
    """The checked settings of one crawl."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    concurrency: Count = Field(default=16, description="Requests in flight in all.")
    host_concurrency: Count = Field(default=4, description="Requests in flight to one host.")
    processes: int = Field(default=1, ge=1, le=256, description="Processes that run callbacks.")
    download_delay: float = Field(
        default=0,
        ge=0,
        allow_inf_nan=False,
        description="Least seconds between requests to one host.",
    )
    obey_robots: bool = Field(default=True, description="Obey robots.txt and robots meta tags.")
    user_agent: str | Annotated[list[str], Field(min_length=1)] = Field(
        default=f"chaser-trio/{VERSION}",
        description="The User-Agent; of several, each host gets one.",
    )
    headers: dict[str, str] = Field(
        default={}, repr=False, description="Headers for every request."
    )
    cookies: dict[str, str] = Field(
        default={}, repr=False, description="Cookies for the seeds' hosts."
    )
    proxy: str | dict[Literal["http", "https"], str] | None = Field(
        default=None, repr=False, description="An http, https or socks5 proxy URL."
    )
    http2: bool = Field(default=True, description="Use HTTP/2 where a server offers it.")
    verify: bool | Path = Field(
        default=True, union_mode="left_to_right", description="Verify TLS, or name a CA file."
    )
    timeout: Seconds = Field(
        default=30, description="Seconds for a whole request, or of silence in a download."
    )
    max_retries: int = Field(default=3, ge=0, description="Further tries after a passing failure.")
    follow_redirects: bool = Field(default=True, description="Follow redirects.")
    max_redirects: int = Field(default=20, ge=0, description="Hops in one chain of redirects.")
    max_body_bytes: Count = Field(
        default=64 << 20, description="Largest body, after decompression."
    )
    files_dir: Path = Field(default=Path("files"), description="Save downloads in this folder.")
    max_file_bytes: Count = Field(default=16 << 30, description="Largest download.")
    max_bytes_per_second: Count | None = Field(
        default=None, description="Read pages and files no faster than this, all together."
    )
    max_pages: Count | None = Field(default=None, description="Stop this run after so many pages.")
    max_items: Count | None = Field(default=None, description="Stop this run after so many items.")
    max_seconds: Seconds | None = Field(default=None, description="Stop this run after so long.")
    max_failures: Count | None = Field(
        default=None, description="Stop this run, as a failure, after so many failed URLs."
    )
    max_pages_per_host: Count | None = Field(
        default=None, description="Skip a host's further pages."
    )
    max_depth: int | None = Field(
        default=None, ge=0, description="Links to follow from a seed, in a row."
    )
    strategy: Literal["bfs", "dfs"] = Field(
        default="bfs", description="Breadth first or depth first."
    )
    trap_guards: bool = Field(
        default=True, description="Leave endless calendars and repeating paths."
    )
    stay_open: bool = Field(
        default=False, description="Wait for more requests when none is pending."
    )
    allow_private: bool = Field(
        default=False, description="Let public seeds lead to private addresses."
    )
    frontier_db: str | None = Field(
        default=None, repr=False, description="Keep the state in this SQLite file or redis:// URL."
    )
    retry_failed: bool = Field(default=False, description="Queue the state's failed URLs again.")
    recrawl: bool = Field(
        default=False, description="If the state's pass is finished, begin the next."
    )
    accept_changes: bool = Field(default=False, description="Give the changes of a suspect pass.")
    cache_dir: Path | None = Field(default=None, description="Keep responses in this folder.")
    cache_mode: Literal["http", "replay", "offline"] = Field(
        default="http", description="Obey cache headers; keep everything; or never use the network."
    )
    max_cache_bytes: Count | None = Field(
        default=None, description="Keep the cache under this size; the longest unused go first."
    )
    browser: bool = Field(default=False, description="Let requests use a real browser.")
    render: Literal["asked", "auto"] = Field(
        default="asked", description="Render the pages that ask for it; or also those that need it."
    )
    browser_path: Path | None = Field(default=None, description="The Chromium program to start.")
    stats_interval: Seconds = Field(default=60, description="Seconds between reports of the stats.")
    checkpoint_interval: Seconds = Field(
        default=1, description="Seconds between commits of the state."
    )
    job_name: str | None = Field(
        default=None, min_length=1, description="Names the crawl in logs, metrics and Redis."
    )

    @property
    def has_browser(self) -> bool:
        """Whether any page may be rendered."""
        return self.browser or self.render == "auto"

    @field_validator("frontier_db", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @field_validator("cache_dir", "files_dir", "browser_path", "verify")
    @classmethod
    def _expand_home(cls, value: object) -> object:
        return value.expanduser() if isinstance(value, Path) else value

    @field_validator("headers", "cookies")
    @classmethod
    def _sendable_fields(cls, fields: dict[str, str]) -> dict[str, str]:
        checked_headers(fields)
        return fields

    @field_validator("user_agent")
    @classmethod
    def _sendable_agents(cls, agents: str | list[str]) -> str | list[str]:
        listed = [agents] if isinstance(agents, str) else agents
        checked_headers([("User-Agent", agent) for agent in listed])
        return agents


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
    stats_interval: float
    checkpoint_interval: float
    job_name: str | None


class SettingValues(SettingsButBrowser, total=False):
    """The type of a dict of settings, as in `custom_settings` or `Engine(**values)`."""

    browser: bool


def check(values: Mapping[str, object], source: str) -> SettingValues:
    """Validate some settings, naming their `source` in any error."""
    for name in values:
        if name not in Settings.model_fields:
            hint = suggest(name, Settings.model_fields)
            raise SettingsError(f"unknown setting {name!r} in {source}{hint}")
    try:
        checked = Settings.model_validate(dict(values))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        raise SettingsError(f"the setting {problem['loc'][0]} in {source}: {cause}") from None
    return cast(SettingValues, {name: getattr(checked, name) for name in values})


def resolve(arguments: Mapping[str, object], custom: Mapping[str, object]) -> Settings:
    """Combine the sources of settings, weakest first."""
    values = {**_from_pyproject(), **custom, **_from_environment(), **arguments}
    settings = Settings.model_validate(values)
    if settings.cache_mode != "http" and not (settings.cache_dir or settings.recrawl):
        raise SettingsError(f"cache_mode {settings.cache_mode!r} needs cache_dir (--cache-dir)")
    return settings


def _from_pyproject() -> Mapping[str, object]:
    here = Path.cwd()
    paths = (folder / "pyproject.toml" for folder in (here, *here.parents))
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        return {}
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}).get("chaser", {})
    except (OSError, ValueError) as error:
        raise SettingsError(f"cannot read {path}: {error}") from None
    values = {name.replace("-", "_"): value for name, value in table.items()}
    checked = dict(check(values, f"[tool.chaser] of {path}"))
    for name, value in checked.items():  # so that a run from a subfolder finds the same state
        if isinstance(value, Path):
            checked[name] = path.parent / value
        elif name == "frontier_db" and isinstance(value, str) and "://" not in value:
            checked[name] = str(path.parent / Path(value).expanduser())
    return checked


def _from_environment() -> SettingValues:
    present = {name.upper() for name in os.environ if name.upper().startswith(_PREFIX)}
    known = {_PREFIX + name.upper() for name in Settings.model_fields}
    for name in sorted(present - known - _OTHER_VARIABLES):
        warnings.warn(f"unknown variable {name}{suggest(name, known)}", stacklevel=2)
    if not present & known:
        return {}
    import pydantic_settings

    class Environment(pydantic_settings.BaseSettings, Settings):
        model_config = pydantic_settings.SettingsConfigDict(
            env_prefix=_PREFIX, env_ignore_empty=True
        )

    try:
        values = pydantic_settings.EnvSettingsSource(Environment)()
    except pydantic_settings.SettingsError as error:
        raise SettingsError(f"a {_PREFIX}* variable is not valid JSON: {error}") from None
    return check(values, "the environment")
