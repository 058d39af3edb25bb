"""A proxy's URL, and whose fault its refusals are. No error holds the password."""

from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

from msgspec import Struct

from chaser_trio.headers import Headers
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.runtime.reprs import repr_without

_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Proxy(Struct, frozen=True):
    """An HTTP or SOCKS5 proxy."""

    scheme: str
    host: str
    port: int
    credentials: tuple[bytes, bytes] | None

    __repr__ = repr_without("credentials")

    @classmethod
    def parse(cls, url: str) -> "Proxy":
        """Raises `FetchError` for what is no proxy's URL."""
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            port = parts.port or _PORTS.get(parts.scheme)
        except ValueError:
            port = None
        if not port or parts.scheme not in _PORTS or not parts.hostname or "@" in parts.path:
            raise FetchError(Fault.PROXY, "the proxy is not a valid http, https or socks5 URL")
        user, password = map(unquote_to_bytes, (parts.username or "", parts.password or ""))
        credentials = (user, password) if user or password else None
        return cls(parts.scheme, parts.hostname, port, credentials)

    @property
    def is_socks(self) -> bool:
        """Whether it speaks SOCKS5, and not HTTP."""
        return self.scheme.startswith("socks")

    @property
    def fields(self) -> list[tuple[str, str]]:
        """The header fields that log in to it."""
        if not self.credentials:
            return []
        return [("Proxy-Authorization", f"Basic {b64encode(b':'.join(self.credentials)).decode()}")]

    def failure(self, cause: str | Exception) -> FetchError:
        """An error that is the proxy's fault."""
        return FetchError(Fault.PROXY, f"the proxy {self.host}:{self.port}: {cause}")

    def no_route(self, cause: str) -> FetchError:
        """An error that is the host's fault."""
        detail = f"the proxy {self.host}:{self.port} cannot reach the host: {cause}"
        return FetchError(Fault.CONNECT, detail)

    def refusal(self, status: int) -> FetchError:
        """The error for a status that is the proxy's own."""
        if status in (500, 502, 503, 504):
            return self.no_route(f"status {status}")
        hint = "; check the user and the password" if status in (401, 407) else ""
        return self.failure(f"refused with status {status}{hint}")

    def check_forwarded(self, status: int, headers: Headers) -> None:
        """Raise if the answer to a forwarded request is not the site's."""
        if status == 407 or (status >= 400 and _is_signed_by_a_proxy(headers)):
            error = self.refusal(status)
            error.unsent = error.fault is Fault.PROXY  # it may have lost the host half way
            raise error


def _is_signed_by_a_proxy(headers: Headers) -> bool:
    return "x-squid-error" in headers or headers.get("server", "").startswith("tinyproxy")
