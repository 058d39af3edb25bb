"""A way through a proxy to a host, by CONNECT or SOCKS5. The proxy resolves the name."""

import httpcore
from socksio import ProtocolError, socks5

from chaser_trio.net.core import CoreStream
from chaser_trio.net.proxy import Proxy
from chaser_trio.net.wire import Wire
from chaser_trio.policy.faults import Fault, FetchError

_SOCKS_REFUSALS = (
    socks5.SOCKS5ReplyCode.CONNECTION_NOT_ALLOWED_BY_RULESET,
    socks5.SOCKS5ReplyCode.COMMAND_NOT_SUPPORTED,
)
_SOCKS_FIELD_BYTES = 255


async def open_tunnel(wire: Wire, proxy: Proxy, host: str, port: int) -> None:
    try:
        await (_socks if proxy.is_socks else _connect)(wire, proxy, host, port)
    except (httpcore.ProtocolError, ProtocolError):
        protocol = "SOCKS5" if proxy.is_socks else "HTTP"
        raise proxy.failure(f"it hung up, or does not speak {protocol}") from None
    except FetchError as error:
        raise proxy.failure(error) if error.fault is Fault.NETWORK else error from None


async def _connect(wire: Wire, proxy: Proxy, host: str, port: int) -> None:
    target = f"{host}:{port}"
    url = httpcore.URL(scheme="http", host="proxy", port=proxy.port, target=target)
    request = httpcore.Request("CONNECT", url, headers=[("Host", target), *proxy.fields])
    connection = httpcore.AsyncHTTP11Connection(url.origin, CoreStream(wire))
    response = await connection.handle_async_request(request)
    if not 200 <= response.status < 300:
        raise proxy.refusal(response.status)


async def _socks(wire: Wire, proxy: Proxy, host: str, port: int) -> None:
    if len(host) > _SOCKS_FIELD_BYTES:
        raise proxy.no_route("its name is too long")
    await _socks_log_in(wire, proxy)
    command = socks5.SOCKS5CommandRequest.from_address(
        socks5.SOCKS5Command.CONNECT, (host.strip("[]"), port)
    )
    await wire.send(command.dumps())
    start = await _at_least(wire, 5)
    address_bytes = {1: 4, 4: 16}.get(start[3], 1 + start[4])  # RFC 1928, 6
    code = socks5.SOCKS5Reply.loads(await _at_least(wire, 6 + address_bytes, start)).reply_code
    if code != socks5.SOCKS5ReplyCode.SUCCEEDED:
        cause = code.name.lower().replace("_", " ")
        raise proxy.failure(cause) if code in _SOCKS_REFUSALS else proxy.no_route(cause)


async def _socks_log_in(wire: Wire, proxy: Proxy) -> None:
    methods = [socks5.SOCKS5AuthMethod.NO_AUTH_REQUIRED]
    methods += [socks5.SOCKS5AuthMethod.USERNAME_PASSWORD] if proxy.credentials else []
    await wire.send(socks5.SOCKS5AuthMethodsRequest(methods).dumps())
    method = socks5.SOCKS5AuthReply.loads(await _at_least(wire, 2)).method
    if method not in methods:
        raise proxy.failure("it wants a user and a password")
    if proxy.credentials and method == socks5.SOCKS5AuthMethod.USERNAME_PASSWORD:
        if max(map(len, proxy.credentials)) > _SOCKS_FIELD_BYTES:
            raise proxy.failure(f"a user or a password is over {_SOCKS_FIELD_BYTES} bytes")
        await wire.send(socks5.SOCKS5UsernamePasswordRequest(*proxy.credentials).dumps())
        if not socks5.SOCKS5UsernamePasswordReply.loads(await _at_least(wire, 2)).success:
            raise proxy.failure("it refused the user or the password")


async def _at_least(wire: Wire, size: int, data: bytes = b"") -> bytes:
    """socksio parses whole messages only. More than `size` is left for it to refuse."""
    while len(data) < size:
        if not (more := await wire.receive()):
            raise ProtocolError
        data += more
    return data
