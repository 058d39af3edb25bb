"""Fingerprints under which similar texts differ in few bits (Charikar's simhash).

A fingerprint is four independent 64-bit simhashes. Two are indexed, each cut into four bands, so
that texts which differ in a few bits very likely share a band. One simhash measures distance too
roughly to drop a page by, so the verdict takes all four.
"""

import math
import re
from hashlib import blake2b
from itertools import islice, pairwise
from typing import NamedTuple, Self

from xxhash import xxh3_64_intdigest

MIN_WORDS = 20  # a shorter text says too little to be called a copy
MAX_WORDS = 200_000
MAX_CHANGED_SHARE = 0.08  # of the word pairs, under one heading
# Under two headings the shared words may be the site's own, however large their share.
MAX_CHANGED_PAIRS = 8

_BYTES = 32
_BANDS, _BAND_BITS = 8, 16
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese, Chinese
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


class Fingerprint(NamedTuple):
    bits: int
    pairs: int
    heading: int

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*(int(part, 16) for part in text.split()))

    def __str__(self) -> str:
        return " ".join(f"{part:x}" for part in self)

    def bands(self) -> list[str]:
        mask = (1 << _BAND_BITS) - 1
        return [f"{band}:{self.bits >> band * _BAND_BITS & mask:x}" for band in range(_BANDS)]

    def is_near(self, other: Self) -> bool:
        """The share of bits that differ estimates the angle between the two sets of pairs."""
        changed = 1 - math.cos(math.pi * (self.bits ^ other.bits).bit_count() / (8 * _BYTES))
        few = changed * max(self.pairs, other.pairs) <= MAX_CHANGED_PAIRS
        return changed <= MAX_CHANGED_SHARE and (few or self.heading == other.heading)


def fingerprint(text: str, *, heading: str) -> Fingerprint | None:
    words = [word[0] for word in islice(_WORD.finditer(text.casefold()), MAX_WORDS)]
    if len(words) < MIN_WORDS:
        return None
    pairs = {f"{first} {second}" for first, second in pairwise(words)}
    hashes = b"".join([blake2b(pair.encode(), digest_size=_BYTES).digest() for pair in pairs])
    name = xxh3_64_intdigest(" ".join(_WORD.findall(heading.casefold())).encode())
    return Fingerprint(_majority(hashes, len(pairs)), len(pairs), name)


def _majority(hashes: bytes, count: int) -> int:
    """Each bit as most of the hashes have it. A column is counted at once, as one long number."""
    lowest_bits = int.from_bytes(b"\1" * count)
    bits = 0
    for position in range(_BYTES):
        column = int.from_bytes(hashes[position::_BYTES])
        for bit in range(8):
            bits = bits << 1 | (2 * (column >> bit & lowest_bits).bit_count() > count)
    return bits
