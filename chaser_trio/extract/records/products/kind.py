"""Whether a page is about one product, and is no category, article or page of a service."""

import re

from chaser_trio.extract.records.products.evidence import LISTED, PLAUSIBLE, ProductEvidence
from chaser_trio.extract.records.products.naming import SAME_NAME, share
from chaser_trio.extract.records.products.shown import Role
from chaser_trio.extract.records.products.surroundings import TEXTS_AFTER

_ARTICLES = {"article", "newsarticle", "blogposting", "review", "discussionforumposting"}
_LISTS = {"collectionpage", "searchresultspage", "offercatalog"}
_PRODUCT_PATH = re.compile(r"/(?:products?|produkt|produit|producto|p|dp|ip|item|itm)/[^/]")


def is_product(page: ProductEvidence) -> bool:
    """Markup needs one more sign to be believed, and a page with none needs several."""
    best = page.best
    is_marked = any(each.price for each in page.offers)
    is_agreed = bool(best and any(best.amount == each.price for each in page.offers))
    if _is_list(page) and not (is_agreed and page.is_convincing):
        return False
    if not page.own:
        return _has_enough_signs(page, is_marked)
    if is_agreed or _can_be_bought(page):
        return True
    return not page.types & _ARTICLES and (is_marked or page.is_convincing or _is_itemised(page))


def _has_enough_signs(page: ProductEvidence, is_marked: bool) -> bool:
    kind = page.metadata.open_graph.get("type", "").lower()
    is_called_so = bool(re.search("product(?!.group)", kind) or _PRODUCT_PATH.search(page.path))
    if not page.heading:
        return is_marked or (is_called_so and bool(page.scripted))
    if not (page.best or is_marked or is_called_so or page.labelled_sku):
        return False
    has_stock = page.stated_stock is not None
    signs = is_called_so + is_marked + _can_be_bought(page) + has_stock + bool(page.sku)
    signs -= bool(page.types & (_LISTS | _ARTICLES) or not page.path) + ("group" in kind)
    if page.best:
        return signs + page.is_convincing >= 2
    if is_marked or page.sku:
        return signs >= 2 and (is_called_so or has_stock)
    return is_called_so and bool(page.scripted)


def _is_list(page: ProductEvidence) -> bool:
    """Whether other products follow the heading before a price of its own, or many are for sale."""
    if not page.shown:
        return False
    ends = [each.distance for each in page.buttons if each.distance > 0]
    ends += [page.best.distance] if page.best and page.is_convincing else []
    end = min(ends, default=TEXTS_AFTER)
    others = [each for each in page.shown if each.role is Role.FOREIGN and 0 < each.distance < end]
    rivals = {each.amount for each in page.candidates if each.weight > PLAUSIBLE}
    has_many = len(others) >= LISTED or min(len(rivals), len(page.buttons) - 1) >= LISTED
    return has_many and not (_is_itemised(page) or page.labelled_sku)


def _is_itemised(page: ProductEvidence) -> bool:
    """Whether the markup tells of one thing for sale, by the page's name."""
    return any(
        share(each.name or "", page.names) >= SAME_NAME
        and (each.gtin or any(not offer.is_range for offer in each.offers))
        for each in page.own
    )


def _can_be_bought(page: ProductEvidence) -> bool:
    """A page may repeat its button, but one with many sells many things."""
    near = [each for each in page.buttons if each.distance < 60] or page.buttons
    return 0 < len(near) <= 4
