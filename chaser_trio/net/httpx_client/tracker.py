"""How far httpx has got with a request, and so whose fault an error is."""

import re
import ssl
from typing import TYPE_CHECKING, Any

import httpx

from chaser_trio.net.httpx_client.faults import causes, detail_of, fault_of
from chaser_trio.net.httpx_client.logs import hide_secrets
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.transport import HttpRequest
from chaser_trio.policy.faults import Fault, FetchError

if TYPE_CHECKING:
    from httpcore import AsyncNetworkStream

# httpx tells these apart only in words.
_TUNNEL_STATUS = re.compile(r"\d{3}")
_NO_SOCKS_ROUTE = re.compile(r"could not connect: (?!Connection not allowed|Command not)")


class Tracker:
    """Give `trace` to httpx as the extension of that name."""

    def __init__(self, request: HttpRequest, proxy: Proxy | None, seconds: float | None) -> None:
        self._request, self._proxy, self._connect_seconds = request, proxy, seconds
        self.opened: AsyncNetworkStream | None = None  # None on a connection that is used again
        self._is_in_handshake = False  # with the host, and not with a proxy
        self._is_sending = self._is_sent = self._is_answered = False

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        """Called as each step of httpcore starts, and as it ends."""
        layer, _, step = event.partition(".")
        if step == "connect_tcp.complete":
            self.opened = details["return_value"]
        elif step == "start_tls.started":
            self._is_in_handshake = layer != "connection" or not self._proxy
        elif step == "send_request_headers.started":
            self._is_sending = details["request"].method != b"CONNECT"
        elif step == "send_request_headers.complete" and self._is_sending and not self._is_sent:
            self._is_sent = True
            await self._request.on_sent()
        elif step == "receive_response_headers.complete":
            self._is_answered = self._is_sending
        await hide_secrets(event, details)

    def judge(self, error: Exception) -> FetchError:
        """The fault that the built-in client would name."""
        detail = detail_of(error)
        if isinstance(error, httpx.InvalidURL | UnicodeError | OverflowError):
            return FetchError(Fault.NETWORK, detail, unsent=True)
        if not self._is_sending:
            return self._not_connected(error, detail)
        if "Receive buffer too long" in detail:
            return FetchError(Fault.HEADERS_TOO_LARGE)
        # httpx gives up at an HTTP/2 GOAWAY, even if the answer is still to come.
        is_retired = "ConnectionTerminated" in detail
        has_hung_up = isinstance(error, httpx.NetworkError) or "Server disconnected" in detail
        if not self.opened and (is_retired or (has_hung_up and not self._is_answered)):
            return FetchError(Fault.STALE, detail)
        return fault_of(error)

    def _not_connected(self, error: Exception, detail: str) -> FetchError:
        if isinstance(error, httpx.ConnectTimeout) and self._connect_seconds:
            detail = f"no connection after {self._connect_seconds:g} s"
        if self._is_in_handshake:
            is_refused = any(
                isinstance(cause, ssl.SSLError)
                and not isinstance(cause, ssl.SSLEOFError | ssl.SSLWantReadError)
                for cause in causes(error)
            )
            return FetchError(Fault.TLS if is_refused else Fault.CONNECT, f"TLS failed: {detail}")
        if not self._proxy:
            return FetchError(Fault.CONNECT, f"cannot connect: {detail}")
        if status := _TUNNEL_STATUS.match(detail):
            return self._proxy.refusal(int(status[0]))
        if _NO_SOCKS_ROUTE.search(detail):
            return self._proxy.no_route(detail)
        return self._proxy.failure(detail)
