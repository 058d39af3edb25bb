"""The books that the shop sells."""

from itertools import product

import attrs

_THEMES = {"Harbour": "sea", "Orchard": "country", "Lantern": "mystery", "Meadow": "country"}
_MOODS = ("Quiet", "Last", "Winter")


@attrs.frozen
class Book:
    """One title. Its `updated` is a date in ISO form."""

    id: int
    title: str
    price: float
    tags: tuple[str, ...]
    updated: str

    def fields(self) -> dict[str, object]:
        """What a template may show."""
        return attrs.asdict(self) | {
            "price": f"{self.price:.2f}",
            "tags": " ".join(f'<span class="tag">{tag}</span>' for tag in self.tags),
        }


_USUAL = {
    id: Book(
        id, f"The {mood} {thing}", 6 + id * 0.75, (_THEMES[thing], mood.lower()), f"2025-{id:02}-01"
    )
    for id, (thing, mood) in enumerate(product(_THEMES, _MOODS), 1)
}
_SALE = {id: book for id, book in _USUAL.items() if id != 11} | {
    2: attrs.evolve(_USUAL[2], price=5.0, updated="2026-01-01"),
    13: Book(13, "The New Arrival", 9.0, ("mystery",), "2026-01-01"),
}


def books_on(day: int) -> dict[int, Book]:
    """Two lists take turns, so that each day has one new book, one changed and one gone."""
    return _SALE if day % 2 else _USUAL
