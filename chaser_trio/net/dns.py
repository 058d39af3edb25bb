"""Host names to addresses, remembered for a while."""

import socket
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import ip_address
from itertools import chain, zip_longest

import anyio
import attrs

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


@attrs.frozen
class Address:
    ip: str
    private: bool


class Resolver:
    def __init__(
        self, lookup: Lookup = system_lookup, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._lookup, self._clock = lookup, clock
        self._answers: OrderedDict[str, tuple[float, list[Address]]] = OrderedDict()

    async def resolve(self, host: str) -> tuple[Address, ...]:
        """At least one address. A failure is not remembered."""
        expires, addresses = self._answers.get(host, (0, []))
        if not addresses or expires <= self._clock():
            addresses = [Address(ip, is_private(ip)) for ip in await self._ask(host)]
            self._answers[host] = (self._clock() + TTL_SECONDS, addresses)
            self._answers.move_to_end(host)
            if len(self._answers) > MAX_NAMES:
                self._answers.popitem(last=False)
        return tuple(addresses)

    def demote(self, host: str, failed: Address) -> None:
        """Have later connections try this address last."""
        if host in self._answers:
            self._answers[host][1].sort(key=lambda address: address == failed)

    async def _ask(self, host: str) -> Sequence[str]:
        try:
            return [str(ip_address(host.strip("[]")))]
        except ValueError:
            pass
        try:
            addresses = await self._lookup(host)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise FetchError(Fault.DNS, f"cannot resolve {host}: {cause}") from None
        if not addresses:
            raise FetchError(Fault.DNS, f"{host} has no address")
        return addresses
