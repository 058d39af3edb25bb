"""What is known of a product."""

from dataclasses import dataclass
from decimal import Decimal

from chaser_trio.items.kinds import Sparse


@dataclass(frozen=True, kw_only=True)
class Product(Sparse):
    """The one product that a page is about. What the page does not tell is None. It is an item."""

    url: str
    """The address that the site gives as the product's own, or else the page's."""
    name: str | None = None
    """As plain text."""
    price: Decimal | None = None
    """What one pays now. Of several variants, that of the one on offer, or else the lowest."""
    regular_price: Decimal | None = None
    """The higher price that is struck out beside it."""
    currency: str | None = None
    """An ISO 4217 code, such as `EUR`."""
    in_stock: bool | None = None
    """Whether it can be ordered."""
    sku: str | None = None
    """The shop's own number for it."""
    gtin: str | None = None
    """Its EAN, UPC or ISBN-13, if the check digit is right."""
    brand: str | None = None
    """The name of its brand or maker."""
    image: str | None = None
    """The absolute address of its main picture."""
