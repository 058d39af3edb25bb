"""Which proxy a request takes: the `proxy` setting, the environment, or a pool."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote, unquote_to_bytes

import attrs

from chaser_trio.errors import InvalidRequest, SettingsError
from chaser_trio.items.storable import JsonValue
from chaser_trio.urls import host_of, origin_of, parse

FilePath = str | os.PathLike[str]
ProxySetting = str | Mapping[Literal["http", "https"], str] | None

_SCHEMES = ("http", "https", "socks5", "socks5h")
_SCHEME = r"(?:(?P<scheme>[a-zA-Z]\w*)://)?"
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])"
_PORT = r":(?P<port>[0-9]{1,5})"
_URL = re.compile(rf"{_SCHEME}(?:(?P<login>.+)@)?{_HOST}(?:{_PORT})?/?")
_LOGIN_LAST = re.compile(rf"{_HOST}{_PORT}:(?P<login>[^:@]+:.+)")  # as sellers list them


class ProxyRoutes:
    """The `proxy` setting alone if there is one, otherwise the variables that curl reads."""

    def __init__(self, setting: ProxySetting, environ: Mapping[str, str]) -> None:
        if isinstance(setting, str):
            setting = {"http": setting, "https": setting} if setting else None
        self._proxies: dict[str, str] = {
            scheme: _proxy_url(url, "the setting proxy") for scheme, url in (setting or {}).items()
        }
        self._unchecked = {} if setting else dict(_from_environment(environ))
        self._direct = _NoProxy("" if setting else _variable("no_proxy", environ))

    def proxy_for(self, url: str) -> str | None:
        """The proxy's URL, or None to connect directly.

        A variable may be meant for other programs, so it raises `SettingsError` only when needed.
        """
        if not (self._proxies or self._unchecked) or self._direct.covers(url):
            return None
        scheme = url[: url.index(":")]
        if scheme not in self._proxies and scheme in self._unchecked:
            self._proxies[scheme] = _proxy_url(*self._unchecked[scheme])
        return self._proxies.get(scheme)


@attrs.frozen(init=False)
class ProxyPool:
    """Proxies that take turns. Give it to `Engine(hooks=[...])`.

    A proxy that keeps failing is dropped, and the pool never falls back to a direct connection.

    Each host gets the proxies in turn and, right after a failure, one that is known to work there.
    A proxy is dropped when its failure rate passes 75%, which takes five strikes in a row: the
    latest strike or success counts for a quarter of the rate.

    - A proxy that is unreachable, or refuses the login or the tunnel, gets a strike. If it has
      never worked, it is dropped at once. A host that no proxy reaches, while other hosts answer,
      costs each proxy only one strike.
    - A timeout, a broken connection, 403, 502 or 504 is the host's fault if the proxy has worked
      there, unless it is the third in a row. Otherwise up to five other proxies are tried, and this
      one sits out 50 rounds at that host. It gets a strike only if the host answers through
      another.
    - 429 and 503 count against a proxy in the same way, but always slow the host down.

    The pool remembers the 10,000 hosts last used, or fewer if it has more than ten proxies.
    """

    urls: tuple[str, ...] = attrs.field(repr=lambda urls: f"<{len(urls)} proxies>")
    """The proxies, each once, as http, https or socks5 URLs."""
    test_url: str | None = attrs.field(repr=False)
    """A crawl starts by fetching it through each proxy, and uses those that succeed.

    It tries 20 at a time. Success is a status below 400 within `timeout`.
    """
    save_to: Path | None
    """The file to which those that succeeded are written.

    Only its owner can read it. It is left as it is if no proxy succeeds.
    """

    def __init__(
        self, urls: Iterable[str], *, test_url: str | None = None, save_to: FilePath | None = None
    ) -> None:
        listed = enumerate([urls] if isinstance(urls, str) else urls, 1)
        checked = [_proxy_url(url, f"proxy {number} of the ProxyPool") for number, url in listed]
        if not checked:
            raise SettingsError("a ProxyPool needs at least one proxy")
        if save_to and not test_url:
            raise SettingsError("a ProxyPool with save_to needs a test_url to choose the proxies")
        try:
            test_url = parse(test_url).href if test_url else None
        except InvalidRequest as error:
            raise SettingsError(f"the test_url of the ProxyPool: {error}") from None
        path = Path(save_to).expanduser() if save_to else None
        self.__attrs_init__(tuple(dict.fromkeys(checked)), test_url, path)

    @classmethod
    def from_file(
        cls, path: FilePath, *, test_url: str | None = None, save_to: FilePath | None = None
    ) -> Self:
        """Read a URL or `host:port` a line, or a JSON list of URLs or of `{ip, port, type}`.

        The file is UTF-8, and may have blank lines and `#` comments. An object may also have
        `username` and `password`, and its type `https` means an HTTP proxy that can tunnel. An
        entry that cannot be used, such as a SOCKS4 proxy, is an error that says where it is.
        """
        try:
            text = Path(path).expanduser().read_text("utf-8-sig")
            is_json = re.match(r'\s*(\{|\[\s*[{"\]])', text)
            entries = list(_json_entries(text) if is_json else _lines(text))
        except UnicodeDecodeError:
            raise SettingsError(f"cannot read proxies from {path}: save it as UTF-8") from None
        except (OSError, ValueError, RecursionError) as error:
            raise SettingsError(f"cannot read proxies from {path}: {error}") from None
        if not entries:
            raise SettingsError(f"{path} lists no proxies")
        urls = [_proxy_url(entry, f"{place} of {path}") for place, entry in entries]
        return cls(urls, test_url=test_url, save_to=save_to)


class _NoProxy:
    """The variable `no_proxy`: `*`, or domains, addresses and networks, with optional ports."""

    def __init__(self, listed: str) -> None:
        entries = listed.lower().replace(",", " ").split()
        self._everything = "*" in entries
        self._suffixes = tuple(f".{_without_root(entry.lstrip('*.'))}" for entry in entries)
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in entries:
            with suppress(ValueError):
                self._networks.append(ip_network(entry.strip("[]"), strict=False))

    def covers(self, url: str) -> bool:
        host = host_of(url)
        port = origin_of(url).partition("//")[2].removeprefix(host)
        port = port or (":443" if url.startswith("https:") else ":80")
        if self._everything or any(
            _without_root(name).endswith(self._suffixes) for name in (f".{host}", f".{host}{port}")
        ):
            return True
        with suppress(ValueError):
            return any(ip_address(host.strip("[]")) in network for network in self._networks)
        return False


def _without_root(address: str) -> str:
    """`localhost.` is `localhost`, with a port or without."""
    return address.removesuffix(".").replace(".:", ":")


def _proxy_url(text: object, source: str) -> str:
    """Normalise a proxy. An error never quotes the text, in which a password may be anywhere."""
    text = str(text).strip()
    match = _LOGIN_LAST.fullmatch(text) or _URL.fullmatch(text)
    parts = match.groupdict() if match else {}
    scheme, port = (parts.get("scheme") or "http").lower(), parts.get("port")
    if not (parts.get("scheme") or port) or not 0 < int(port or 1) < 65_536:
        raise SettingsError(
            f"{source} is neither host:port nor a URL like http://user:pw@host:3128"
        )
    if scheme == "socks":  # as desktops write it
        scheme = "socks5"
    if scheme not in _SCHEMES:
        raise SettingsError(f"{source} is a {scheme} proxy; use one of {', '.join(_SCHEMES)}")
    port = port or ("1080" if scheme.startswith("socks") else "")
    address = parts["host"].lower() + (f":{port}" if port else "")
    if not parts["login"]:
        return f"{scheme}://{address}"
    login = (quote(unquote_to_bytes(part), safe="") for part in parts["login"].split(":", 1))
    return f"{scheme}://{':'.join(login)}@{address}"


def _variable(name: str, environ: Mapping[str, str]) -> str:
    return environ.get(name, environ.get(name.upper(), "")).strip()


def _from_environment(environ: Mapping[str, str]) -> Iterator[tuple[str, tuple[str, str]]]:
    for scheme in ("http", "https"):
        for name in (f"{scheme}_proxy", "all_proxy"):
            if url := _variable(name, environ):
                yield scheme, (url, f"the variable {name.upper()}")
                break


def _lines(text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.splitlines(), 1):
        if entry := re.split(r"(?:^|\s)#", line)[0].strip():
            yield f"line {number}", entry


def _json_entries(text: str) -> Iterator[tuple[str, str]]:
    entries = json.loads(text)
    if not isinstance(entries, list):
        raise ValueError("the JSON must be a list")
    for number, entry in enumerate(entries, 1):
        yield f"entry {number}", _from_object(entry) if isinstance(entry, dict) else entry


def _from_object(entry: dict[str, JsonValue]) -> str:
    """In such lists the type `https` means an HTTP proxy that can tunnel, not one behind TLS."""
    kinds = re.findall(r"\w+", str(entry.get("type") or "http").lower().replace("https", "http"))
    scheme = next((kind for kind in (*_SCHEMES, *kinds) if kind in kinds), "http")
    host = str(entry.get("ip") or entry.get("host") or "").strip(" []")
    user, password = (quote(str(entry.get(key) or ""), safe="") for key in ("username", "password"))
    login = f"{user}:{password}@" if user else ""
    return f"{scheme}://{login}{f'[{host}]' if ':' in host else host}:{entry.get('port')}"
