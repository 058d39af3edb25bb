"""Whether a page is about one product, and what its sources agree on.

Markup is often stale, or that of a related product. What a reader sees has many amounts besides
the price. So markup counts only if it names the page's own product, and an amount that both have
wins over one that only either has.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import chain
from math import sqrt
from typing import TypeVar

from selectolax.lexbor import LexborNode

from chaser_trio import urls
from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.links.link import UrlResolver
from chaser_trio.extract.metadata import Metadata, meta_tags
from chaser_trio.extract.records.products import details, marked_up, words
from chaser_trio.extract.records.products.marked_up import MarkedUp, Offer, Thing
from chaser_trio.extract.records.products.product import Product
from chaser_trio.extract.records.products.scripted import scripted_offer
from chaser_trio.extract.records.products.shown import Role, Shown, shown_amounts
from chaser_trio.extract.records.products.surroundings import TEXTS_AFTER, Surroundings, Text
from chaser_trio.extract.structured.embedded_json import embedded_json
from chaser_trio.extract.values.currencies import currency_of, is_shared

T = TypeVar("T")

_AGREEMENT = 3  # the weight that an amount gains by being marked up too
_CONVINCING = 0.5  # the weight with which a shown amount overrules the markup
_PLAUSIBLE = -1.6  # and with which it stands alone
_SAME_NAME = 0.6  # the share of words
_LISTED = 3  # so many prices of other products, before any of its own, make a page a list
_BESIDE = 6  # texts between a price and the one that it replaces
_ARTICLES = {"article", "newsarticle", "blogposting", "review", "discussionforumposting"}
_LISTS = {"collectionpage", "searchresultspage", "offercatalog"}
_PATH = re.compile(r"/(?:products?|produkt|produit|producto|p|dp|ip|item|itm)/[^/]")
_NAMED = ":is(h2,[itemprop=name],[class*=product][class*=title],[class*=product][class*=name])"


def product_of(
    root: LexborNode, url: str, resolver: UrlResolver, metadata: Metadata, things: Sequence[Thing]
) -> Product | None:
    """`things` are the objects of the page's JSON-LD and microdata."""
    page = _Page(root, urls.without_fragment(url), resolver, metadata, things)
    return page.product() if page.is_product() else None


class _Page:
    def __init__(
        self,
        root: LexborNode,
        url: str,
        resolver: UrlResolver,
        metadata: Metadata,
        things: Sequence[Thing],
    ) -> None:
        self._root, self._url, self._resolver, self._metadata = root, url, resolver, metadata
        self._types = {kind for thing in things for kind in marked_up.types_of(thing)}
        self._tags = marked_up.open_graph(meta_tags(root), metadata.language)
        self._titles = f"{metadata.title or ''} {self._tags.name or ''}"
        products = list(marked_up.products_among(things, metadata.language))
        heading = _heading(root, self._titles)
        self._heading = squeeze(heading.text())[:500] if heading else ""
        self._own = self._own_among(products)
        start = heading or root.parser.body or root
        self._around = Surroundings(start, urls.parse(url).pathname.rstrip("/"))
        self._shown = list(shown_amounts(self._around, metadata.language, url))
        self._offers = [offer for each in (*self._own, self._tags) for offer in each.offers]

    def _own_among(self, products: Sequence[MarkedUp]) -> list[MarkedUp]:
        """Those that are named as the page is, with the closest name first."""

        def likeness(product: MarkedUp) -> float:
            name = product.name or ""
            if self._heading and _share(name, self._heading) == _share(self._heading, name) == 1:
                return 2
            return max(_share(name, f"{self._heading} {self._titles}"), _share(self._heading, name))

        if len({each.name for each in products}) == 1:
            only = products[0]
            address = only.url and self._resolver.web_url(only.url)
            is_elsewhere = address and address not in (self._url, self._metadata.canonical)
            if not only.name or not is_elsewhere:
                return list(products) if only.name or len(products) == 1 else []
        scored = [(likeness(each), each) for each in products]
        best = max((score for score, _ in scored), default=0)
        own = [each for score, each in scored if score == best >= _SAME_NAME]
        return own if len({each.name for each in own}) < _LISTED else []

    # Whether it is a product

    def is_product(self) -> bool:
        best = self._best_shown
        kind = self._metadata.open_graph.get("type", "").lower()
        is_marked = any(each.price for each in self._offers)
        is_agreed = bool(best and any(best.amount == each.price for each in self._offers))
        is_convincing = bool(best and best.weight >= _CONVINCING)
        if self._is_list(best) and not (is_agreed and is_convincing):
            return False
        is_article = bool(self._types & _ARTICLES)
        if self._own:
            is_sold = is_marked or is_convincing or self._can_be_bought or self._is_itemised
            return is_agreed or (is_sold and (not is_article or self._can_be_bought))
        path = urls.parse(self._url).pathname
        is_called_so = ("product" in kind and "group" not in kind) or bool(_PATH.search(path))
        if not self._heading:
            return is_marked or (is_called_so and bool(self._scripted))
        has_stock = self._stated_stock is not None
        signs = is_called_so + is_marked + self._can_be_bought + has_stock + bool(self._sku)
        signs -= bool(self._types & _LISTS or is_article or path == "/") + ("group" in kind)
        if best:
            return signs + is_convincing >= 2
        if is_marked or self._sku:
            return signs >= 2 and (is_called_so or has_stock)
        return is_called_so and bool(self._scripted)

    def _is_list(self, own: Shown | None) -> bool:
        """Whether the heading is followed by other products, and not by a price of its own."""
        ends = [each.distance for each in self._buttons if each.distance > 0]
        ends += [own.distance] if own and own.weight >= _CONVINCING else []
        end = min(ends, default=TEXTS_AFTER)
        others = [e for e in self._shown if e.role is Role.FOREIGN and 0 < e.distance < end]
        rivals = {each.amount for each in self._candidates if each.weight > _PLAUSIBLE}
        has_many = len(others) >= _LISTED or min(len(rivals), len(self._buttons) - 1) >= _LISTED
        return has_many and not self._is_itemised and not self._labelled_sku

    @property
    def _is_itemised(self) -> bool:
        """Whether the markup tells of one thing for sale, by the page's name."""
        return any(
            _share(each.name or "", f"{self._heading} {self._titles}") >= _SAME_NAME
            and (each.gtin or any(not offer.is_range for offer in each.offers))
            for each in self._own
        )

    @cached_property
    def _buttons(self) -> list[Text]:
        return list(details.buy_buttons(self._around))

    @property
    def _can_be_bought(self) -> bool:
        return 0 < len([each for each in self._buttons if each.distance < 60] or self._buttons) <= 4

    # What it is

    def product(self) -> Product:
        price, offer = self._price()
        shown = next((each for each in self._candidates if each.amount == price), None)
        sources = [*self._own, self._tags]
        name = _first(each.name for each in self._own) or self._heading or self._tags.name
        image = _first(each.image for each in sources) or details.picture(self._around, name or "")
        gtins = chain(
            [offer.gtin],
            (each.gtin for each in sources),
            details.labelled(self._around, words.GTIN),
        )
        brands = chain(
            (each.brand for each in sources), details.labelled(self._around, words.BRAND)
        )
        return Product(
            url=self._address(name or ""),
            name=name,
            price=price,
            regular_price=self._regular_price(price, shown, offer),
            currency=self._currency(shown, offer) if price else None,
            in_stock=self._in_stock(offer),
            sku=self._sku_of(offer),
            gtin=_first(map(details.as_gtin, gtins)),
            brand=_first(brands),
            image=image and self._resolver.web_url(image),
        )

    @cached_property
    def _candidates(self) -> list[Shown]:
        """The amounts that may be the price, with the likeliest first."""
        marked = {each.price for each in self._offers}
        prices = [each for each in self._shown if each.role is Role.PRICE]
        weighed = [
            each._replace(weight=each.weight + _AGREEMENT * (each.amount in marked))
            for each in prices
            if not any(_replaces(other, each) for other in prices)
        ]
        return sorted(weighed, key=lambda each: -each.weight)

    @property
    def _best_shown(self) -> Shown | None:
        return next((each for each in self._candidates if each.weight >= _PLAUSIBLE), None)

    def _price(self) -> tuple[Decimal | None, Offer]:
        """And the offer that it belongs to, which is empty if none is marked up."""
        best, priced = self._best_shown, [each for each in self._offers if each.price]
        asked = [each for each in priced if self._is_asked_for(each)]
        if len(asked) == 1 and len(priced) > 1 and not self._is_refuted(asked[0].price):
            return asked[0].price, asked[0]
        if best and (agreed := [each for each in priced if each.price == best.amount]):
            return best.amount, min(agreed, key=lambda each: each.in_stock is False)
        sound = [each for each in priced if not self._is_refuted(each.price)]
        if sound and not (best and best.weight >= _CONVINCING):
            offer = min(sound, key=lambda each: (each.in_stock is False, each.price))
            return offer.price, offer
        if best is None and (scripted := self._scripted) and not self._is_refuted(scripted.price):
            return scripted.price, scripted
        return best.amount if best else None, Offer()

    @cached_property
    def _scripted(self) -> Offer | None:
        """The last resort, since a page's state takes long to read."""
        name = _first(each.name for each in self._own) or self._heading or self._tags.name
        return scripted_offer(embedded_json(self._root)[0], name) if name else None

    def _is_asked_for(self, offer: Offer) -> bool:
        """Whether the page's address names this variant."""
        return "?" in self._url and self._resolver.web_url(offer.url or "/") == self._url

    def _is_refuted(self, amount: Decimal | None) -> bool:
        """Whether the page shows a marked-up amount only as a former price."""
        roles = {each.role for each in self._shown if each.amount == amount}
        return Role.FORMER in roles and Role.PRICE not in roles

    def _regular_price(
        self, price: Decimal | None, shown: Shown | None, offer: Offer
    ) -> Decimal | None:
        beside = [
            each.amount
            for each in self._shown
            if shown
            and abs(each.distance - shown.distance) <= _BESIDE
            and (each.role is Role.FORMER or (each.role is Role.PRICE and each.is_regular))
        ]
        return _first(e for e in (*beside, offer.regular_price) if price and e and e > price)

    def _currency(self, shown: Shown | None, offer: Offer) -> str | None:
        """Markup tells whose dollar it is, but a page may show another currency altogether."""
        language = self._metadata.language
        written = _first([offer.currency, *(each.currency for each in self._offers)])
        marked = written and currency_of(written, language, self._url)
        if shown and shown.currency and not offer.price and not is_shared(shown.sign):
            return shown.currency
        return marked or (shown.currency if shown else None)

    def _in_stock(self, offer: Offer) -> bool | None:
        marked = [each.in_stock for each in (offer, *self._offers) if each.in_stock is not None]
        if self._stated_stock is False and not self._buttons:
            return False
        if marked:
            return marked[0] if offer.price else any(marked)
        if self._stated_stock is not None:
            return self._stated_stock
        return True if any("disabled" not in e.element.attrs for e in self._buttons) else None

    @cached_property
    def _stated_stock(self) -> bool | None:
        return details.stated_stock(self._around)

    @cached_property
    def _sku(self) -> str | None:
        return _first(self._skus())

    @cached_property
    def _labelled_sku(self) -> str | None:
        return details.labelled_code(self._around, words.SKU)

    def _skus(self) -> Iterator[str | None]:
        yield from (each.sku for each in self._own)
        yield self._labelled_sku
        yield self._tags.sku
        yield from details.sku_fields(self._around)

    def _sku_of(self, offer: Offer) -> str | None:
        """The number that a buyer is shown comes before one that only the markup has."""
        is_variant = offer.sku and len({each.sku for each in self._offers if each.sku}) > 1
        if not is_variant and re.search(r"\d{3}", self._labelled_sku or ""):
            return self._labelled_sku
        return offer.sku or self._sku or self._implied_sku()

    def _implied_sku(self) -> str | None:
        """The number in its address or, in a shop that has none of its own, the bar code's."""
        last = urls.parse(self._url).pathname.rstrip("/").rpartition("/")[2]
        numbers = re.findall(r"(?<![^\W_])p?(\d{6,})(?:\.\w+)?\Z", last)
        return str(numbers[0]) if numbers else details.labelled_code(self._around, words.GTIN)

    def _address(self, name: str) -> str:
        """The canonical one, unless it has nothing of this page: some sites give one for all."""
        given = [self._metadata.canonical, *(each.url for each in (*self._own, self._tags))]
        address = self._resolver.web_url(_first(given) or self._url) or self._url
        parts = urls.parse(address)
        last = parts.search or parts.pathname.rstrip("/").rpartition("/")[2]
        is_script = re.search(r"\.(?:php|aspx?|jsp|cgi)\Z", last) and "?" in self._url
        is_own = (
            _share(last, f"{name} {self._sku} {self._url.rstrip('/').rpartition('/')[2]}") >= 0.5
        )
        return urls.without_fragment(address) if is_own and not is_script else self._url


def _heading(root: LexborNode, titles: str) -> LexborNode | None:
    """The element that names what the page is about. A site's logo may be an `h1` too."""

    def likeness(element: LexborNode) -> float:
        text = element.text()[:500]
        is_link = bool(element.css_first("a[href]")) or (element.parent or element).tag == "a"
        return _share(text, titles) * sqrt(min(len(_words(text)), 6)) / (1 + is_link)

    first = [each for each in root.css("h1")[:10] if each.text().strip()]
    best = max(first, key=likeness, default=None)
    if best is None or likeness(best) < 0.8:
        other = max(root.css(_NAMED)[:30], key=likeness, default=None)
        if other and likeness(other) >= 1.2 and _share(other.text()[:500], titles) > 0.8:
            return other
    return best


def _replaces(price: Shown, regular: Shown) -> bool:
    """Whether a lower price stands beside one that is called the regular one."""
    is_beside = abs(price.distance - regular.distance) <= 3 and price.sign == regular.sign
    is_reduced = regular.amount / 10 < price.amount < regular.amount
    return regular.is_regular and not price.is_regular and is_beside and is_reduced


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", text.lower()))


def _share(part: str, whole: str) -> float:
    """How many of the words of one text are in another, from 0 to 1."""
    found = _words(part)
    return len(found & _words(whole)) / len(found) if found else 0


def _first(values: Iterable[T | None]) -> T | None:
    return next(filter(None, values), None)
