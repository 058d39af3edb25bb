"""Who may talk to the server. Every request passes here first, WebSockets included."""

from base64 import b64decode
from collections.abc import Collection
from contextlib import suppress
from hashlib import sha256
from hmac import compare_digest, digest
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import cookie_parser
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = Path(__file__).with_name("static")

_SIGN_IN = (STATIC / "sign-in.html").read_bytes()
_PUBLIC = ("/healthz", "/static/style.css", "/static/icon.svg", "/static/sign-in.js")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
_BODY_LEFT_UNREAD = (404, 405, 413)


class AccessGuard:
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
        if not self._is_allowed_host(host):
            return JSONResponse({"detail": "Host: not a name given to --allow-host"}, 400)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "Origin: other sites may not call this server"}, 403)
        if self._token and scope["path"] not in _PUBLIC and not _has_token(self._token, headers):
            return _ask_for_token(headers)
        return None

    def _is_allowed_host(self, host: str) -> bool:
        """Against DNS rebinding: a name must be listed. An address cannot be rebound."""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or bool(ip_address(name))
        return False


def session_cookie(token: str, headers: Headers) -> tuple[str, str]:
    """The name and the value of the cookie that stands for the token.

    All ports of a host share their cookies, so each server's cookie has a name of its own.
    """
    host = sha256(headers.get("host", "").lower().encode()).hexdigest()[:8]
    return f"chaser-{host}", digest(token.encode(), b"session", "sha256").hex()


def _has_token(token: str, headers: Headers) -> bool:
    name, value = session_cookie(token, headers)
    cookie = cookie_parser(headers.get("cookie", "")).get(name, "")
    offered = _token_in(headers.get("authorization", ""))
    return compare_digest(offered, token.encode()) or compare_digest(
        cookie.encode(), value.encode()
    )


def _ask_for_token(headers: Headers) -> Response:
    """A 401. A browser gets a form and is not offered Basic, for which it would prompt."""
    bearer = {"WWW-Authenticate": 'Bearer realm="chaser"'}
    if "text/html" in headers.get("accept", ""):
        return HTMLResponse(_SIGN_IN, 401, bearer)
    basic = {"WWW-Authenticate": 'Basic realm="chaser", charset="UTF-8"'}
    detail = "Authorization: the token is missing or wrong"
    return JSONResponse({"detail": detail}, 401, bearer if "x-requested-with" in headers else basic)


def _token_in(authorization: str) -> bytes:
    """A bearer token or, with Basic, the password of any user."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
