"""Fingerprints under which similar texts differ in few bits (Charikar's simhash).

A fingerprint is four independent 64-bit simhashes. Two are indexed, each cut into four bands, so
that texts which differ in a few bits very likely share a band. One simhash measures distance too
roughly to drop a page by, so the verdict takes all four.

No simhash can count a few changes among many shared words. So each word pair also flips one bit of
a parity sketch: two sketches differ in as many bits as the texts do in pairs, while those are few.
"""

import math
import re
from functools import reduce
from hashlib import blake2b
from itertools import islice, pairwise
from operator import xor
from typing import NamedTuple, Self

from xxhash import xxh3_64_intdigest

MIN_WORDS = 20  # a shorter text says too little to be called a copy
MAX_WORDS = 200_000
MAX_CHANGED_SHARE = 0.08  # of the word pairs, under one heading
# Under two headings the shared words may be the site's own, however large their share.
MAX_CHANGED_PAIRS = 16  # added and removed together
MAX_REPLACED_PAIRS = 2  # with more, each page has something of its own to say

_BYTES = 32
_PARITY_BITS = 512
_BANDS, _BAND_BITS = 8, 16
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese, Chinese
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


class Fingerprint(NamedTuple):
    """What is remembered of a page's text."""

    bits: int
    pairs: int
    heading: int
    parity: int | None = None  # states of format 1 have none

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`."""
        return cls(*(int(part, 16) for part in text.split()))

    def __str__(self) -> str:
        return " ".join(f"{part:x}" for part in self if part is not None)

    def bands(self) -> list[str]:
        """Names under which similar texts are likely to meet."""
        mask = (1 << _BAND_BITS) - 1
        return [f"{band}:{self.bits >> band * _BAND_BITS & mask:x}" for band in range(_BANDS)]

    def is_near(self, other: Self) -> bool:
        """The share of bits that differ estimates the angle between the two sets of pairs."""
        changed = 1 - math.cos(math.pi * (self.bits ^ other.bits).bit_count() / (8 * _BYTES))
        if changed > MAX_CHANGED_SHARE:
            return False
        return self.heading == other.heading or self._differs_in_few_pairs(other)

    def _differs_in_few_pairs(self, other: Self) -> bool:
        if self.parity is None or other.parity is None:
            return (self.bits, self.pairs) == (other.bits, other.pairs)
        growth = abs(self.pairs - other.pairs)
        changed = max(growth, (self.parity ^ other.parity).bit_count())
        return changed <= MAX_CHANGED_PAIRS and (changed - growth) // 2 <= MAX_REPLACED_PAIRS


def fingerprint(text: str, *, heading: str) -> Fingerprint | None:
    """None if the text is too short to judge."""
    words = [word[0] for word in islice(_WORD.finditer(text.casefold()), MAX_WORDS)]
    if len(words) < MIN_WORDS:
        return None
    pairs = {f"{first} {second}" for first, second in pairwise(words)}
    hashes = b"".join([blake2b(pair.encode(), digest_size=_BYTES).digest() for pair in pairs])
    name = xxh3_64_intdigest(" ".join(_WORD.findall(heading.casefold())).encode())
    parity = reduce(xor, (1 << xxh3_64_intdigest(pair.encode()) % _PARITY_BITS for pair in pairs))
    return Fingerprint(_majority(hashes, len(pairs)), len(pairs), name, parity)


def _majority(hashes: bytes, count: int) -> int:
    """Each bit as most of the hashes have it. A column is counted at once, as one long number."""
    lowest_bits = int.from_bytes(b"\1" * count)
    bits = 0
    for position in range(_BYTES):
        column = int.from_bytes(hashes[position::_BYTES])
        for bit in range(8):
            bits = bits << 1 | (2 * (column >> bit & lowest_bits).bit_count() > count)
    return bits
