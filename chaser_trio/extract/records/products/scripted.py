"""A product's offer in the state that a page hands to its scripts."""

from collections.abc import Iterator, Sequence
from typing import Any

from chaser_trio.extract.records.products.marked_up import Offer, plain
from chaser_trio.extract.values.numbers import machine_number

MAX_VALUES = 50_000  # that are looked through

_NAMES = ("name", "title", "productName", "displayName")
_PRICES = ("salePrice", "currentPrice", "finalPrice", "price")
_AMOUNTS = ("amount", "value", "current")
_CURRENCIES = ("currency", "currencyCode", "priceCurrency")


def scripted_offer(values: Sequence[Any], name: str) -> Offer | None:
    """That of the objects with just this name, if they agree on a price."""
    named = (
        each
        for each in _objects(values)
        if any(
            (plain(each.get(key)) or "").lower() == name.lower() for key in _NAMES if key in each
        )
    )
    offers = [offer for offer in map(_offer, named) if offer.price]
    return offers[0] if len({offer.price for offer in offers}) == 1 else None


def _offer(product: dict[str, Any]) -> Offer:
    price = _first_of(product, _PRICES)
    currency = _first_of(product, _CURRENCIES)
    if isinstance(price, dict):
        price, currency = _first_of(price, _AMOUNTS), _first_of(price, _CURRENCIES) or currency
    # A whole number may as well count cents.
    amount = machine_number(str(price)) if "." in str(price) else None
    return Offer(price=amount, currency=plain(currency), sku=plain(product.get("sku")))


def _first_of(mapping: dict[str, Any], keys: Sequence[str]) -> Any:
    return next(filter(None, map(mapping.get, keys)), None)


def _objects(values: Sequence[Any]) -> Iterator[dict[str, Any]]:
    waiting = list(values)
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        if isinstance(value := waiting.pop(), dict):
            yield value
        members = value.values() if isinstance(value, dict) else value
        waiting += (each for each in members if isinstance(each, dict | list))
