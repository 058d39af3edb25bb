"""The hash by which a state file finds a key, so that its index need not hold the keys themselves.

A hash only narrows a search: whoever looks one up must then compare the texts. It is part of the
format, and never changes.
"""

from hashlib import blake2b

_SUFFIX_BITS = (1 << 24) - 1


def key_hash(key: str) -> int:
    """48 bits. The upper half is that of the key's URL, so the keys of one URL lie together."""
    url, _, suffix = key.partition(" ")
    return _hash(url) ^ (_hash(suffix) & _SUFFIX_BITS) if suffix else _hash(url)


def hash_range(url: str) -> tuple[int, int]:
    """The least and the greatest hash that a key with this URL can have."""
    return key_hash(url) & ~_SUFFIX_BITS, key_hash(url) | _SUFFIX_BITS


def _hash(text: str) -> int:
    """Cryptographic, so that no site can slow a crawl with URLs that share a hash."""
    digest = blake2b(text.encode(errors="replace"), digest_size=6).digest()
    return int.from_bytes(digest, signed=True)
