"""All that a page offers about its product. Each part is read when it is first needed."""

from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from chaser_trio import urls
from chaser_trio.extract.html.tree import squeeze
from chaser_trio.extract.metadata import meta_tags
from chaser_trio.extract.records.products import details, marked_up, words
from chaser_trio.extract.records.products.marked_up import MarkedUp, Offer, Thing
from chaser_trio.extract.records.products.naming import MAX_NAME, SAME_NAME, heading_of, share
from chaser_trio.extract.records.products.scripted import scripted_offer
from chaser_trio.extract.records.products.shown import Role, Shown, shown_amounts
from chaser_trio.extract.records.products.surroundings import Surroundings, Text
from chaser_trio.extract.structured.embedded_json import embedded_json
from chaser_trio.extract.structured.json_ld import types_of

if TYPE_CHECKING:
    from chaser_trio.response import Response

MAX_MARKED_UP = 200  # products that are compared with the page's name
LISTED = 3  # so many products make a list

# Weights of a shown amount
CONVINCING = 0.5  # it overrules the markup
PLAUSIBLE = -1.6  # it stands if nothing speaks against it
_AGREEMENT = 3  # what it gains by being marked up too
_BY_THE_BUTTON = 0.7  # and by standing shortly before the button that buys it


class ProductEvidence:
    """From an HTML page's markup, its scripts and what it shows."""

    def __init__(self, page: "Response") -> None:
        things: list[Thing] = [*page.json_ld, *page.microdata]
        root, url, resolver, metadata = page._root, page.url, page._parsed.resolver, page.metadata
        self.url, self.resolver, self.metadata = urls.without_fragment(url), resolver, metadata
        self.path = urls.parse(url).pathname.rstrip("/")
        self.types = {kind for thing in things for kind in types_of(thing)}
        self.tags = marked_up.open_graph(meta_tags(root), metadata.language)
        titles = " ".join((each or "")[:MAX_NAME] for each in (metadata.title, self.tags.name))
        heading = heading_of(root, titles)
        self.heading = squeeze(heading.text())[:MAX_NAME] if heading else ""
        self.names = f"{self.heading} {titles}"
        products = marked_up.products_among(things, metadata.language)
        self.own = self._own_among(list(islice(products, MAX_MARKED_UP)))
        self.offers = [offer for each in (*self.own, self.tags) for offer in each.offers]
        self.around = Surroundings(heading or root.parser.body or root, self.path)
        self.shown = list(shown_amounts(self.around, metadata.language, self.url))
        self._root = root

    def _own_among(self, products: list[MarkedUp]) -> list[MarkedUp]:
        """A page's only product, unless it lives elsewhere; or else those named as the page is."""
        if len(products) == 1 or len({each.name or each.url or id(each) for each in products}) == 1:
            address = products[0].url and self.resolver.web_url(products[0].url)
            if (
                not address
                or not products[0].name
                or address in (self.url, self.metadata.canonical)
            ):
                return products
        scores = [self._likeness(each.name or "") for each in products]
        best = max([*scores, SAME_NAME])
        own = [each for each, score in zip(products, scores, strict=True) if score == best]
        return own if len({each.name for each in own}) < LISTED else []

    def _likeness(self, name: str) -> float:
        if share(name, self.heading) == share(self.heading, name) == 1:
            return 2
        return max(share(name, self.names), share(self.heading, name))

    @property
    def name(self) -> str | None:
        """By the markup, the heading or Open Graph."""
        marked = next((each.name for each in self.own if each.name), None)
        return marked or self.heading or self.tags.name

    @cached_property
    def candidates(self) -> list[Shown]:
        """The shown amounts that may be the price, with the likeliest first."""
        marked = {each.price for each in self.offers}
        prices = [each for each in self.shown if each.role is Role.PRICE]
        weighed = [
            each._replace(
                weight=each.weight
                + _AGREEMENT * (each.amount in marked)
                + _BY_THE_BUTTON * any(0 < b.distance - each.distance < 25 for b in self.buttons)
            )
            for each in prices
            if not any(_replaces(other, each) for other in prices)
        ]
        return sorted(weighed, key=lambda each: -each.weight)

    @property
    def best(self) -> Shown | None:
        """The likeliest of the `candidates`, if it is likely at all."""
        return next((each for each in self.candidates if each.weight >= PLAUSIBLE), None)

    @property
    def is_convincing(self) -> bool:
        """Whether the page plainly shows a price."""
        return bool(self.best and self.best.weight >= CONVINCING)

    def is_refuted(self, amount: Decimal | None) -> bool:
        """Whether the page shows an amount only as a former price."""
        roles = {each.role for each in self.shown if each.amount == amount}
        return Role.FORMER in roles and Role.PRICE not in roles

    @cached_property
    def scripted(self) -> Offer | None:
        """The last resort, since a page's state takes long to read."""
        return scripted_offer(embedded_json(self._root)[0], self.name) if self.name else None

    @cached_property
    def buttons(self) -> list[Text]:
        """Those that buy the page's own product."""
        return list(details.buy_buttons(self.around))

    @cached_property
    def stated_stock(self) -> bool | None:
        """Whether the page's words say that it can be had."""
        return details.stated_stock(self.around)

    @cached_property
    def labelled_sku(self) -> str | None:
        """The number that a buyer is shown."""
        return details.labelled_code(self.around, words.SKU)

    @cached_property
    def sku(self) -> str | None:
        """From any source that calls it so."""
        given = (*(each.sku for each in self.own), self.labelled_sku, self.tags.sku)
        return next(filter(None, given), None) or next(details.sku_fields(self.around), None)


def _replaces(price: Shown, regular: Shown) -> bool:
    """Whether a lower price stands beside one that is called the regular one."""
    is_beside = abs(price.distance - regular.distance) <= 3 and price.sign == regular.sign
    is_reduced = regular.amount / 10 < price.amount < regular.amount
    return regular.is_regular and not price.is_regular and is_beside and is_reduced
