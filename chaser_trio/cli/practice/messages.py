"""A request to the shop and its reply, with the rules of HTTP that hold for every page."""

import hashlib
import json
import re
from email.message import Message
from urllib.parse import parse_qsl

import attrs


@attrs.frozen
class ShopRequest:
    """A request, read whole."""

    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self) -> str:
        """The target without its query."""
        return self.target.partition("?")[0]

    def field(self, name: str) -> str:
        """A value from the body of a POST, as a form or as JSON, or else from the query."""
        text = self.body.decode() if self.method == "POST" else self.target.partition("?")[2]
        is_json = text and self.headers.get_content_type() == "application/json"
        fields = json.loads(text) if is_json else dict(parse_qsl(text))
        if not isinstance(fields, dict):
            raise ValueError("the JSON must be an object")
        return str(fields.get(name, ""))

    def cookie(self, name: str) -> str:
        """The value of one of the shop's own cookies, or nothing."""
        found = re.search(rf"(?:^|; *){name}=(\w+)", self.headers.get("Cookie", ""), re.ASCII)
        return found[1] if found else ""


@attrs.frozen
class Reply:
    """A response, held whole."""

    body: bytes = b""
    content_type: str = "text/html; charset=utf-8"
    status: int = 200
    headers: dict[str, str] = attrs.field(factory=dict)

    def but(self, status: int, headers: dict[str, str], body: bytes | None = None) -> "Reply":
        """A copy with this status, these further headers and perhaps another body."""
        body = self.body if body is None else body
        return Reply(body, self.content_type, status, self.headers | headers)


def as_json(value: object, status: int = 200) -> Reply:
    return Reply(json.dumps(value).encode(), "application/json", status)


def redirect(location: str, status: int = 303, *, cookie: str = "") -> Reply:
    cookies = {"Set-Cookie": f"{cookie}; Path=/; HttpOnly"} if cookie else {}
    return Reply(status=status, headers={"Location": location} | cookies)


def conditional(visit: ShopRequest, reply: Reply) -> Reply:
    """Give a page its ETag, and send only as much of it as is asked for (RFC 9110, 13 and 14)."""
    if visit.method == "POST" or reply.status != 200:
        return reply
    etag, size = f'"{hashlib.sha256(reply.body).hexdigest()[:16]}"', len(reply.body)
    reply = reply.but(200, {"ETag": etag, "Accept-Ranges": "bytes"})
    if etag in visit.headers.get("If-None-Match", ""):
        return reply.but(304, {})
    wanted = re.fullmatch(r"bytes=(\d{1,18})-(\d{0,18})", visit.headers.get("Range", ""))
    if not wanted or visit.headers.get("If-Range", etag) != etag:
        return reply
    first, last = int(wanted[1]), min(int(wanted[2] or size), size - 1)
    if first > last:
        return reply.but(416, {"Content-Range": f"bytes */{size}"}, b"")
    part = reply.body[first : last + 1]
    return reply.but(206, {"Content-Range": f"bytes {first}-{last}/{size}"}, part)
