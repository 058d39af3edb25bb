"""A Bloom filter in front of the database: it says "certainly new" without touching the disk."""

from pybloom_live import ScalableBloomFilter

FIRST_CAPACITY = 2_000_000  # each further filter costs every look-up a hash, and adds to the errors
GROWTH = 8
# When full. A false "maybe" costs only a row in a batched query, and below this rate pybloom-live
# hashes with SHA-1 or SHA-2 in place of xxHash.
ERROR_RATE = 0.07


def seen_filter() -> ScalableBloomFilter:
    """Its `add` says whether the key may have been added before."""
    return ScalableBloomFilter(FIRST_CAPACITY, ERROR_RATE, mode=GROWTH)
