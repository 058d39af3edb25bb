"""Which addresses a crawl of the public web must not reach."""

from ipaddress import IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")  # RFC 6052


def is_private(host: str) -> bool:
    """Whether a host name or an address is, on its face, anything but the public internet."""
    if not (host[-1:].isdigit() or ":" in host):
        return f".{host}".removesuffix(".").endswith(".localhost")
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return False
    if isinstance(address, IPv6Address):
        wrapped = ip_address(address.packed[-4:]) if address in _NAT64 else None
        address = wrapped or address.ipv4_mapped or address.sixtofour or address
    return not address.is_global or address.is_multicast
