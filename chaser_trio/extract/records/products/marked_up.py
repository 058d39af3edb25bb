"""What a page tells machines of its product: JSON-LD, microdata and Open Graph."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.structured.json_ld import types_of
from chaser_trio.extract.values.currencies import WITHOUT_DECIMALS
from chaser_trio.extract.values.numbers import decimal_mark_of, machine_number, numerals_in
from chaser_trio.extract.values.prices import amount_of

Thing = Mapping[str, Any]

MAX_OFFERS = 2_500  # of one product; Shopify allows 2,048 variants
_MAX_TEXT = 4_000

_PRODUCTS = {"product", "productgroup", "productmodel", "individualproduct", "vehicle", "car"}
_HOLDERS = ("mainEntity", "about", "object")
_GTINS = ("gtin13", "gtin", "gtin12", "gtin14", "gtin8", "isbn", "ean", "upc")
_ORDERABLE = re.compile(r"instock|limited|onlineonly|instoreonly|pre(?:order|sale)|backorder|^av")
_GONE = re.compile(r"outofstock|soldout|discontinued|^oos|unavailable|notavailable")
_NOT_PAID = re.compile(r"list|strike|msrp|srp|installment|subscription|downpayment", re.I)
_TAG = re.compile(r"</?[a-zA-Z][^<>]{0,200}>")


class Offer(NamedTuple):
    """One way to buy a product, such as one of its sizes."""

    price: Decimal | None = None
    regular_price: Decimal | None = None
    currency: str | None = None
    in_stock: bool | None = None
    sku: str | None = None
    gtin: str | None = None
    url: str | None = None
    is_range: bool = False  # it sums up several, as a category's does too


class MarkedUp(NamedTuple):
    """A product as one source describes it."""

    name: str | None
    offers: list[Offer]
    sku: str | None = None
    gtin: str | None = None
    brand: str | None = None
    image: str | None = None
    url: str | None = None


def products_among(things: Iterable[Thing], language: str | None) -> Iterator[MarkedUp]:
    """The products of schema.org that stand for themselves, and not in a list or a review."""
    for thing in things:
        if "offer" in types_of(thing) and (offered := _things(thing.get("itemOffered"))):
            yield _product({"offers": thing, **offered[0]}, language)
        for each in (thing, *(held for name in _HOLDERS for held in _things(thing.get(name)))):
            types = types_of(each)
            if types & _PRODUCTS or ("book" in types and "offers" in each):
                yield _product(each, language)


def open_graph(tags: Mapping[str, str], language: str | None) -> MarkedUp:
    """From the `meta` tags, which any page may have."""

    def tag(*names: str) -> str | None:
        found = (tags.get(f"{space}:{name}") for name in names for space in ("product", "og"))
        return plain(next(filter(None, found), None))

    currency = tag("price:currency")
    offer = Offer(
        price=_amount(tag("sale_price:amount", "price:amount"), language, currency),
        currency=currency,
        in_stock=_in_stock(tag("availability")),
    )
    sku, gtin = tag("retailer_item_id", "sku"), tag("ean", "upc", "gtin", "isbn")
    return MarkedUp(tag("title"), [offer], sku, gtin, tag("brand"), tag("image"), tag("url"))


def plain(value: object, key: str = "name") -> str | None:
    """The first of some values as plain text. Of an object, that is its `key`."""
    first = next(iter(_listed(value)), None)
    if isinstance(first, dict):
        first = next(iter(_listed(first.get(key) or first.get("@value"))), None)
    if not isinstance(first, str | int | float) or isinstance(first, bool):
        return None
    text = str(first)[:_MAX_TEXT]
    for _ in range(2):  # templates escape what was escaped already
        text = re.sub(r"&#?\w{1,30};", lambda entity: html.unescape(entity[0]), text)
    text = squeeze(_TAG.sub(" ", text))
    return None if text.lower() in ("", "null", "none", "undefined", "n/a") else text


def _product(thing: Thing, language: str | None) -> MarkedUp:
    variants = _things(thing.get("hasVariant"))
    offers = (offer for each in (thing, *variants) for offer in _offers(each, language))
    image = thing.get("image") or next((each.get("image") for each in variants), None)
    return MarkedUp(
        name=plain(thing.get("name")),
        offers=list(islice(offers, MAX_OFFERS)),
        sku=plain(thing.get("sku")) or _product_id(thing),
        gtin=_gtin(thing),
        brand=plain(thing.get("brand")) or plain(thing.get("manufacturer")),
        image=plain(image, "url") or plain(image, "contentUrl"),
        url=plain(thing.get("url")),
    )


def _offers(product: Thing, language: str | None) -> Iterator[Offer]:
    given = _things(product.get("offers") or product.get("Offers"))
    for outer in given or ([product] if "price" in product else []):
        for inner in _things(outer.get("offers")) or [{}]:
            offer = {**outer, **inner}
            paid, former = _specifications(offer)
            currency = plain(offer.get("priceCurrency") or paid.get("priceCurrency"))
            price = offer.get("price") or paid.get("price") or offer.get("lowPrice")
            yield Offer(
                price=_amount(price, language, currency),
                regular_price=_amount(former.get("price"), language, currency),
                currency=currency,
                in_stock=_in_stock(plain(offer.get("availability"), "@id")),
                sku=plain(offer.get("sku") or product.get("sku")),
                gtin=_gtin(offer) or _gtin(product),
                url=plain(offer.get("url") or product.get("url")),
                is_range="lowPrice" in outer or "aggregateoffer" in types_of(outer),
            )


def _specifications(offer: Thing) -> tuple[Thing, Thing]:
    """That of the price to pay, and that of the price before."""
    paid: Thing = {}
    former: Thing = {}
    for each in _things(offer.get("priceSpecification")):
        if _NOT_PAID.search(f"{each.get('priceType')} {each.get('priceComponentType')}"):
            former = former or each
        elif not each.keys() & {"referenceQuantity", "validForMemberTier", "billingDuration"}:
            paid = paid or each
    return paid, former


def _amount(value: object, language: str | None, currency: str | None) -> Decimal | None:
    """Zero is what templates write when they have no price."""
    text = plain(round(value, 6) if isinstance(value, float) else value) or ""  # 19.990000000002
    amount = machine_number(text)
    # Markup should have a point for decimals, but templates also write their shop's `2.449`.
    may_be_grouped = decimal_mark_of(language) == "," or currency in WITHOUT_DECIMALS
    if (numeral := next(numerals_in(text), None)) and (
        amount is None or (numeral.reads_two_ways and may_be_grouped and isinstance(value, str))
    ):
        amount = amount_of(numeral, language, currency)
    if not amount or amount < 0:
        return None
    cents = round(amount, 2) if amount < 10**15 else amount
    return cents if cents == amount and "." in str(amount) else amount  # and not 19.9 or 19.9000


def _in_stock(availability: str | None) -> bool | None:
    word = re.sub(r"[\s_-]", "", (availability or "").lower())
    return False if _GONE.search(word) else True if _ORDERABLE.search(word) else None


def _gtin(thing: Thing) -> str | None:
    return next(filter(None, (plain(thing.get(name)) for name in _GTINS)), None)


def _product_id(thing: Thing) -> str | None:
    written = plain(thing.get("productID") or thing.get("productId") or thing.get("productGroupID"))
    return written and written.removeprefix("sku:")


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _things(value: object) -> list[Thing]:
    members = (each for member in _listed(value) for each in _listed(member))
    return [each for each in members if isinstance(each, dict)]
