"""Who may talk to the server. Every request passes here first, WebSockets included."""

from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_BODY_LEFT_UNREAD = (404, 405, 413)


class Guard:
    """ASGI middleware that checks Host, Origin and the token, and adds security headers."""

    def __init__(self, app: ASGIApp, *, token: str | None, hosts: Collection[str]) -> None:
        self._app, self._token = app, token
        self._hosts = {"localhost", *(host.lower() for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if refusal or message["status"] in _BODY_LEFT_UNREAD:
                    headers["Connection"] = "close"  # anycorn hangs up then, but does not say so
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_ours(host):
            return JSONResponse({"detail": "Host: not a name given to --allow-host"}, 400)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "Origin: other sites may not call this server"}, 403)
        if self._token and scope["path"] != "/healthz":
            offered = _token_in(headers.get("authorization", ""))
            if not compare_digest(offered, self._token.encode()):
                challenge = {"WWW-Authenticate": 'Basic realm="chaser", charset="UTF-8"'}
                detail = "Authorization: the token is missing or wrong"
                return JSONResponse({"detail": detail}, 401, challenge)
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this server, but it cannot own an address."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ip_address(name))
        return False


def _token_in(authorization: str) -> bytes:
    """A bearer token or, as a browser sends it, the password of any user."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
