"""Finding the field by which a list's entries are known from one pass to the next."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import islice

_ROWS_SAMPLED = 5_000
_LEAST_DISTINCT = 0.8  # the few entries that share a key are compared as a group
# What a field's name says of how well it lasts, the best first.
_NAMES = [
    re.compile(rf"(^|[\W_])({words})$", re.IGNORECASE)
    for words in ("id|sku|gtin|ean|upc|isbn|code", "url|link|href", "name|title")
]
_AMOUNT = re.compile(r"\D{0,5}\d[\W\d]*\D{0,5}")


def find_key(rows: Iterable[Mapping[str, object]], ignore: Collection[str]) -> list[str]:
    """A field that all rows have, that tells them apart, and that is no price or count.

    It is empty if there is none. Rows that differ only in `ignore` are one entry, met twice.
    """
    entries = {
        repr([value for name, value in row.items() if name not in ignore]): row
        for row in islice(rows, _ROWS_SAMPLED)
    }.values()
    ranked = []
    for place, name in enumerate(next(iter(entries), {})):
        values = [row.get(name) for row in entries]
        if not all(isinstance(value, str | int) and value != "" for value in values):
            continue
        rank = next((n for n, names in enumerate(_NAMES) if names.search(name)), len(_NAMES))
        is_unnamed, distinct = rank == len(_NAMES), len(set(values)) / len(values)
        amounts = sum(bool(_AMOUNT.fullmatch(str(value)[:100])) for value in values)
        if distinct >= _LEAST_DISTINCT and not (is_unnamed and amounts * 2 > len(values)):
            ranked.append((is_unnamed, distinct < 1, rank, place, name))
    return [min(ranked)[-1]] if ranked else []
