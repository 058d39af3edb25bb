"""The index of fingerprints, kept as claims in the crawl's state.

A page is compared with a bounded number of others, so a crawl's work is linear even if all its
pages are much alike: a bucket of the index has `SLOTS` places, and a page that finds its place
taken neither enters the bucket nor reads it.
"""

from xxhash import xxh3_64_intdigest

from chaser_trio.extract.text.simhash import Fingerprint
from chaser_trio.trappers.callbacks import PageContext

SLOTS = 16

_DROPPED = "dropped "


async def is_near_duplicate(
    fingerprint: Fingerprint, context: PageContext, *, subject: str = ""
) -> bool:
    """Enter the page in the index, and compare it with those that share one of its buckets.

    Pages with different subjects share none.
    """
    prefix, value = f"simhash {context.queued.provenance.trapper}", str(fingerprint)
    prefix += subject and f" {xxh3_64_intdigest(ascii(subject).encode()):x}"
    # Pages of one template fill the same bands, so pages with the same heading share buckets too.
    names = [*fingerprint.bands(), *(f"heading {n}:{fingerprint.heading:x}" for n in range(2))]
    buckets = [f"{prefix} {name}" for name in names]
    slots = [f"{b} slot {xxh3_64_intdigest(f'{b} {value}'.encode()) % SLOTS}" for b in buckets]
    itself = f"{prefix} {fingerprint._replace(parity=None)}"
    identical, *taken = await context.claim([([each], "") for each in (itself, *slots)])
    if identical:
        return True
    entered = [bucket for bucket, is_taken in zip(buckets, taken, strict=True) if not is_taken]
    if not entered:
        return False
    earlier = set((await context.claim([(entered, value)]))[0])
    kept = (e for e in earlier if not e.startswith(_DROPPED) and _DROPPED + e not in earlier)
    if not any(fingerprint.is_near(Fingerprint.parse(each)) for each in kept):
        return False
    # Mark it as dropped. If its original is done again after a kill, it must not pass for a copy.
    await context.claim([(entered, _DROPPED + value)])
    return True
