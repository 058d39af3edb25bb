"""Host names to addresses, remembered for a while."""

import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import ip_address
from itertools import chain, zip_longest

import anyio
from cachetools import TTLCache
from msgspec import Struct

from chaser_trio.net.sockets.descriptors import OutOfDescriptors, are_exhausted, is_exhaustion
from chaser_trio.policy.addresses import is_private
from chaser_trio.policy.faults import Fault, FetchError

TTL_SECONDS = 300
MAX_NAMES = 10_000

Lookup = Callable[[str], Awaitable[Sequence[str]]]


async def system_lookup(host: str) -> list[str]:
    """The system's answer, with the families taking turns in case one is broken (RFC 8305, 4)."""
    families: dict[int, list[str]] = {}
    for family, *_, address in await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM):
        families.setdefault(family, []).append(address[0])
    return [address for address in chain(*zip_longest(*families.values())) if address]


def private_address(host: str) -> FetchError:
    """The address guard's refusal."""
    detail = f"{host} has a private address; allow_private permits it"
    return FetchError(Fault.PRIVATE, detail, unsent=True)


class IpAddress(Struct, frozen=True):
    """An IP address, and whether it is anything but the public internet."""

    ip: str
    private: bool


class DnsResolver:
    """Asks `lookup`, judges each address once, and keeps the answers last used."""

    def __init__(
        self,
        lookup: Lookup = system_lookup,
        clock: Callable[[], float] = time.monotonic,
        *,
        max_names: int = MAX_NAMES,
        is_private: Callable[[str], bool] = is_private,
    ) -> None:
        self._lookup, self._is_private = lookup, is_private
        self._answers: TTLCache[str, list[IpAddress]] = TTLCache(max_names, TTL_SECONDS, clock)

    async def resolve(self, host: str) -> tuple[IpAddress, ...]:
        """At least one address. A failure is not remembered."""
        if not (addresses := self._answers.get(host)):
            addresses = [IpAddress(ip, self._is_private(ip)) for ip in await self._ask(host)]
            self._answers[host] = addresses
        return tuple(addresses)

    def demote(self, host: str, failed: IpAddress) -> None:
        """Have later connections try this address last."""
        self._answers.get(host, []).sort(key=lambda address: address == failed)

    async def _ask(self, host: str) -> Sequence[str]:
        try:
            return [str(ip_address(host.strip("[]")))]
        except ValueError:
            pass
        try:
            addresses = await self._lookup(host)
        except (OSError, UnicodeError) as error:
            # A resolver that cannot open its files may say that the name is unknown.
            if is_exhaustion(error) or are_exhausted():
                raise OutOfDescriptors from None
            cause = getattr(error, "strerror", None) or error
            raise FetchError(Fault.DNS, f"cannot resolve {host}: {cause}") from None
        if not addresses:
            raise FetchError(Fault.DNS, f"{host} has no address")
        return addresses
