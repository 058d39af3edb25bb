"""From the evidence to each field of a `Product`."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import chain
from typing import TypeVar

from chaser_trio import urls
from chaser_trio.extract.records.products import details, words
from chaser_trio.extract.records.products.evidence import ProductEvidence
from chaser_trio.extract.records.products.kind import is_product
from chaser_trio.extract.records.products.marked_up import Offer
from chaser_trio.extract.records.products.naming import share
from chaser_trio.extract.records.products.product import Product
from chaser_trio.extract.records.products.shown import Role, Shown
from chaser_trio.extract.values.currencies import currency_of, is_shared

T = TypeVar("T")

_BESIDE = 6  # texts between a price and the one that it replaces
_NUMBER_IN_PATH = re.compile(r"(?<![^\W_])p?(\d{6,})(?:\.\w+)?\Z")
_SCRIPT = re.compile(r"\.(?:php|aspx?|jsp|cgi)\Z")


def product_of(page: ProductEvidence) -> Product | None:
    """None unless the page is about one product."""
    if not is_product(page):
        return None
    price, offer = _price(page)
    shown = next((each for each in page.candidates if each.amount == price), None)
    marked, around = [*page.own, page.tags], page.around
    image = _first(each.image for each in marked) or details.picture(around, page.name or "")
    gtins = chain([offer.gtin], (e.gtin for e in marked), details.labelled(around, words.GTIN))
    brands = chain((each.brand for each in marked), details.labelled(around, words.BRAND))
    return Product(
        url=_address(page),
        name=page.name,
        price=price,
        regular_price=_regular_price(page, price, shown, offer) if price else None,
        currency=_currency(page, shown, offer) if price else None,
        in_stock=_in_stock(page, offer),
        sku=_sku(page, offer),
        gtin=_first(map(details.as_gtin, gtins)),
        brand=_first(brands),
        image=image and page.resolver.web_url(image),
    )


def _price(page: ProductEvidence) -> tuple[Decimal | None, Offer]:
    """And the offer that it belongs to, which is empty if none is marked up."""
    best = page.best
    sound = [each for each in page.offers if each.price and not page.is_refuted(each.price)]
    asked = [each for each in sound if _is_asked_for(page, each)]
    if len(asked) == 1 < len(sound):
        return asked[0].price, asked[0]
    if best and (agreed := [each for each in sound if each.price == best.amount]):
        return best.amount, min(agreed, key=lambda each: each.in_stock is False)
    if sound and not page.is_convincing:
        offer = min(sound, key=lambda each: (each.in_stock is False, each.price))
        return offer.price, offer
    if best:
        return best.amount, Offer()
    if page.scripted and not page.is_refuted(page.scripted.price):
        return page.scripted.price, page.scripted
    return None, Offer()


def _is_asked_for(page: ProductEvidence, variant: Offer) -> bool:
    return "?" in page.url and page.resolver.web_url(variant.url or "/") == page.url


def _regular_price(
    page: ProductEvidence, price: Decimal, shown: Shown | None, offer: Offer
) -> Decimal | None:
    beside = [
        each.amount
        for each in page.shown
        if shown
        and abs(each.distance - shown.distance) <= _BESIDE
        and (each.role is Role.FORMER or (each.role is Role.PRICE and each.is_regular))
    ]
    return _first(each for each in (*beside, offer.regular_price) if each and each > price)


def _currency(page: ProductEvidence, shown: Shown | None, offer: Offer) -> str | None:
    """Markup tells whose dollar it is, but a page may show another currency altogether."""
    if shown and shown.currency and not offer.price and not is_shared(shown.sign):
        return shown.currency
    written = _first(each.currency for each in (offer, *page.offers))
    marked = written and currency_of(written, page.metadata.language, page.url)
    return marked or (shown.currency if shown else None)


def _in_stock(page: ProductEvidence, offer: Offer) -> bool | None:
    if page.stated_stock is False and not page.buttons:
        return False
    if marked := [each.in_stock for each in (offer, *page.offers) if each.in_stock is not None]:
        return marked[0] if offer.price else any(marked)
    if page.stated_stock is not None:
        return page.stated_stock
    return True if any(map(details.is_enabled, page.buttons)) else None


def _sku(page: ProductEvidence, offer: Offer) -> str | None:
    """A variant's own, the one that a buyer is shown, or any other that the page has."""
    is_variant = offer.sku and len({each.sku for each in page.offers if each.sku}) > 1
    if not is_variant and re.search(r"\d{3}", page.labelled_sku or ""):
        return page.labelled_sku
    if sku := offer.sku or page.sku:
        return sku
    # A shop with no numbers of its own goes by the bar code's.
    in_path = _NUMBER_IN_PATH.search(page.path)
    return in_path[1] if in_path else details.labelled_code(page.around, words.GTIN)


def _address(page: ProductEvidence) -> str:
    """The canonical one, unless it has nothing of this page: some sites give one for all."""
    given = _first([page.metadata.canonical, *(each.url for each in (*page.own, page.tags))])
    address = page.resolver.web_url(given or page.url) or page.url
    parts = urls.parse(address)
    last = parts.search or parts.pathname.rstrip("/").rpartition("/")[2]
    ours = f"{page.name} {page.sku} {page.url.rstrip('/').rpartition('/')[2]}"
    has_lost_its_query = _SCRIPT.search(last) and "?" in page.url
    is_own = share(last, ours) >= 0.5 and not has_lost_its_query
    return urls.without_fragment(address) if is_own else page.url


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)
