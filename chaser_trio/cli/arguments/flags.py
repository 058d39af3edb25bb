"""A flag for every setting, made from `Settings`."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_origin

import attrs
from cyclopts import Group, Parameter

from chaser_trio.errors import SettingsError
from chaser_trio.settings import fields as settings

_GROUPS = {
    "State and cache": (
        *("frontier_db", "retry_", "recrawl", "accept_changes"),
        *("cache_", "max_cache_", "checkpoint_", "job_name"),
    ),
    "Limits": (
        *("max_pages", "max_items", "max_seconds", "max_failures", "max_depth"),
        *("min_items", "trap_", "allow_private"),
    ),
    "Pace": (
        "concurrency",
        "processes",
        "host_",
        "download_",
        "obey_",
        "strategy",
        "stay_",
        "stats_",
    ),
    "Downloads": ("files_dir", "max_file_", "max_bytes_"),
    "Requests": ("",),
}
_FOR_ONE_PAGE = (
    *("download_delay", "obey_robots", "user_agent", "headers", "cookies", "proxy", "http_client"),
    *("http2", "verify", "timeout", "max_retries", "follow_redirects", "max_redirects"),
    *("max_body_bytes", "allow_private", "cache_dir", "cache_mode", "max_cache_bytes"),
    *("browser", "render", "browser_path", "browser_sandbox"),
)
_SPELLINGS = {
    "frontier_db": ("--state", "--frontier-db"),
    "headers": ("--header", "--headers", "-H"),
    "cookies": ("--cookie", "--cookies"),
}
_METAVARS = {
    "frontier_db": "FILE",
    "headers": "'NAME: VALUE'",
    "cookies": "NAME=VALUE",
    "proxy": "URL",
    "cache_dir": "FOLDER",
    "files_dir": "FOLDER",
    "browser_path": "FILE",
    "user_agent": "TEXT",
    "job_name": "NAME",
}


def pairs(
    texts: Iterable[str], flag: str, form: str = "NAME=VALUE", mark: str = "="
) -> dict[str, str]:
    found = {}
    for text in texts:
        name, marked, value = text.partition(mark)
        if not (name.strip() and marked):
            raise SettingsError(f"{flag} takes {form}")  # the text may be a secret
        found[name.strip()] = value.strip()
    return found


def _cookies(texts: list[str]) -> dict[str, str]:
    """Each may be a whole Cookie header, as copied from a browser."""
    return pairs([part for text in texts for part in text.split(";") if part.strip()], "--cookie")


_REPEATABLE: dict[str, Callable[[list[str]], object]] = {
    "headers": lambda texts: pairs(texts, "--header", "'NAME: VALUE'", ":"),
    "cookies": _cookies,
    "user_agent": list,
}


def _flag_type(name: str, groups: dict[str, Group]) -> object:
    """None stands for a flag that was not given. `Settings` converts and checks the rest."""
    field = settings.FIELDS[name]
    default, kind = field.default, field.annotation
    is_switch, is_choice = isinstance(default, bool), get_origin(kind) is Literal
    value: Any = bool if is_switch else kind if is_choice else str
    in_seconds = name.endswith(("seconds", "interval", "delay", "timeout"))
    parameter = Parameter(
        name=_SPELLINGS.get(name),
        help="Verify TLS certificates." if name == "verify" else field.description,
        group=next(groups[title] for title, starts in _GROUPS.items() if name.startswith(starts)),
        metavar=None if is_choice else _METAVARS.get(name, "SECONDS" if in_seconds else "N"),
        show_default=_shown(default),
    )
    value = list[value] if name in _REPEATABLE else value
    return Annotated[value | None, parameter]


def _shown(default: object) -> str | bool:
    if isinstance(default, bool):
        return default and "on"
    return default not in (None, {}) and str(default)


def _flags_class(names: Iterable[str]) -> type:
    groups = {title: Group(title, sort_key=10 + place) for place, title in enumerate(_GROUPS)}
    types = {name: _flag_type(name, groups) for name in names}
    ca_file = Parameter(
        help="Trust the certificates in this file.", metavar="FILE", group=groups["Requests"]
    )
    types["ca_file"] = Annotated[str | None, ca_file]
    flags = type("SettingFlags", (), {"__annotations__": types, **dict.fromkeys(types)})
    return attrs.define(flags, kw_only=True, repr=False, eq=False)


if TYPE_CHECKING:
    SettingFlags = attrs.AttrsInstance
    PageFlags = attrs.AttrsInstance
else:
    SettingFlags = Parameter(name="*")(_flags_class(settings.FIELDS))
    PageFlags = Parameter(name="*")(_flags_class(_FOR_ONE_PAGE))


def given_settings(flags: SettingFlags | None) -> settings.SettingValues:
    """Only what was typed, so that the other sources of settings count for the rest."""
    typed = attrs.asdict(flags, filter=lambda _, value: value is not None) if flags else {}
    for name in _REPEATABLE.keys() & typed.keys():
        typed[name] = _REPEATABLE[name](typed[name])
    if "ca_file" in typed:
        typed["verify"] = typed.pop("ca_file")
    return settings.check(typed, "the command line")
