"""A way through a proxy to a host, by CONNECT or SOCKS5. The proxy resolves the name."""

from socksio import ProtocolError, socks5

from chaser_trio.net.http1.connection import request_head
from chaser_trio.net.http1.head import HeadReader
from chaser_trio.net.sockets.proxy import Proxy
from chaser_trio.net.sockets.stream import Stream
from chaser_trio.policy.faults import Fault, FetchError

_SOCKS_REFUSALS = (
    socks5.SOCKS5ReplyCode.CONNECTION_NOT_ALLOWED_BY_RULESET,
    socks5.SOCKS5ReplyCode.COMMAND_NOT_SUPPORTED,
)
_SOCKS_FIELD_BYTES = 255


async def open_tunnel(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    """Make a stream that leads to the proxy lead to the host, or raise `FetchError`."""
    try:
        await (_socks if proxy.is_socks else _connect)(stream, proxy, host, port)
    except ProtocolError:
        protocol = "SOCKS5" if proxy.is_socks else "HTTP"
        raise proxy.failure(f"it hung up, or does not speak {protocol}") from None
    except FetchError as error:
        is_attributed = error.fault in (Fault.PROXY, Fault.CONNECT)
        raise error if is_attributed else proxy.failure(error) from None


async def _connect(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    target = f"{host}:{port}"
    stream.write(request_head("CONNECT", target, [("Host", target), *proxy.fields]))
    reader, head = HeadReader(), None
    while head is None:
        head = reader.feed(await _at_least(stream, 1))
    if not 200 <= head.status < 300:
        raise proxy.refusal(head.status)


async def _socks(stream: Stream, proxy: Proxy, host: str, port: int) -> None:
    if len(host) > _SOCKS_FIELD_BYTES:
        raise proxy.no_route("its name is too long")
    await _socks_log_in(stream, proxy)
    command = socks5.SOCKS5CommandRequest.from_address(
        socks5.SOCKS5Command.CONNECT, (host.strip("[]"), port)
    )
    stream.write(command.dumps())
    start = await _at_least(stream, 5)
    address_bytes = {1: 4, 4: 16}.get(start[3], 1 + start[4])  # RFC 1928, 6
    code = socks5.SOCKS5Reply.loads(await _at_least(stream, 6 + address_bytes, start)).reply_code
    if code != socks5.SOCKS5ReplyCode.SUCCEEDED:
        cause = code.name.lower().replace("_", " ")
        raise proxy.failure(cause) if code in _SOCKS_REFUSALS else proxy.no_route(cause)


async def _socks_log_in(stream: Stream, proxy: Proxy) -> None:
    methods = [socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED]
    methods += [socks5.SOCKS5AuthMethod.USERNAME_PASSWORD] if proxy.credentials else []
    stream.write(socks5.SOCKS5AuthMethodsRequest(methods).dumps())
    method = socks5.SOCKS5AuthReply.loads(await _at_least(stream, 2)).method
    if method not in methods:
        raise proxy.failure("it wants a user and a password")
    if proxy.credentials and method == socks5.SOCKS5AuthMethod.USERNAME_PASSWORD:
        if max(map(len, proxy.credentials)) > _SOCKS_FIELD_BYTES:
            raise proxy.failure(f"a user or a password is over {_SOCKS_FIELD_BYTES} bytes")
        stream.write(socks5.SOCKS5UsernamePasswordRequest(*proxy.credentials).dumps())
        # Some servers answer with version 5 for 1 (RFC 1929, 2). Like curl, read the status alone.
        if (await _at_least(stream, 2))[1] != 0:
            raise proxy.failure("it refused the user or the password")


async def _at_least(stream: Stream, size: int, data: bytes = b"") -> bytes:
    """socksio parses whole messages only. More than `size` is left for it to refuse."""
    while len(data) < size:
        if not (more := await stream.receive()):
            raise ProtocolError
        data += more
    return data
