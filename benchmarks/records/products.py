"""Scores `response.product`: python -m benchmarks.records.products [--blind]

The labels are those of Zyte's product-extraction-benchmark (MIT). The kinds of page are those of
Murrough Foley's web-content-extraction-benchmark (CC BY 4.0). Two fifths of the hosts are blind:
no rule may be made or changed for one of their pages.
"""

import hashlib
import json
import lzma
import re
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from chaser_trio import Product, Response

DATA = Path(__file__).parents[3] / "shared" / "conformance"
FIELDS = ("price", "sku", "gtin", "brand", "availability")

Page = dict[str, Any]

_JSON_LD = re.compile(r"application/ld\+json", re.IGNORECASE)


def pages(name: str, *, blind: bool) -> Iterator[Page]:
    with lzma.open(DATA / f"{name}.jsonl.xz") as lines:
        for page in map(json.loads, lines):
            if host := urlsplit(page["url"] or "").hostname:
                digest = hashlib.sha256(host.removeprefix("www.").encode()).digest()
                if (digest[0] % 5 < 2) == blind:
                    yield page


def parsed(url: str, html: str) -> Response:
    headers = {"Content-Type": "text/html; charset=utf-8"}
    response = Response(url=url, headers=headers, body=html.encode(errors="replace"))
    response.css("html")
    return response


def answer(product: Product | None, field: str) -> object:
    if product and field == "availability":
        return {True: "InStock", False: "OutOfStock", None: None}[product.in_stock]
    return getattr(product, field, None)


def f1(pairs: Iterable[tuple[object, list[Any]]]) -> str:
    """Of answers and their acceptable values. A wrong one costs both precision and recall."""
    right = given = labelled = 0
    for value, acceptable in pairs:
        right += value in acceptable
        given += value is not None
        labelled += bool(acceptable)
    score = 2 * right / max(given + labelled, 1)
    return f"F1 {score:.2f}: {right} right of {given} answers, for {labelled} labels"


def labelled_products(blind: bool) -> None:
    found, seconds = [], 0.0
    for page in pages("records/products", blind=blind):
        page["price"] = [Decimal(each) for each in page["price"]]
        response = parsed(page["url"], page["html"])
        if not found:
            _ = response.replace().product  # imports are no part of a page's cost
        start = time.process_time()
        found.append((response.product, page))
        seconds += time.process_time() - start
    print(f"{len(found)} product pages, {seconds / len(found) * 1000:.1f} ms each beyond the tree")
    for field in FIELDS:
        print(f"  {field:13}", f1((answer(product, field), page[field]) for product, page in found))
    # Some labels read the `24.990` of a price in pesos as 24.99.
    doubted = [
        page["url"] for each, page in found if each and (each.price or 0) / 1000 in page["price"]
    ]
    print(f"  {len(doubted)} prices are just 1,000 times their label:", *doubted, sep="\n    ")


def mixed_pages(blind: bool) -> None:
    """Also the price of each product page with its JSON-LD hidden, against that JSON-LD's."""
    total, taken, prices, seconds = Counter[str](), Counter[str](), [], 0.0
    for page in pages("main-content/mixed", blind=blind):
        response = parsed(page["url"], page["html"])
        start = time.process_time()
        taken[page["kind"]] += response.product is not None
        seconds += time.process_time() - start
        total[page["kind"]] += 1
        if page["kind"] == "product" and (marked := marked_prices(response)):
            bare = parsed(page["url"], _JSON_LD.sub("text/plain", page["html"]))
            prices.append((answer(bare.product, "price"), marked))
    print(f"{total.total()} mixed pages, {seconds / total.total() * 1000:.1f} ms each")
    for kind, count in sorted(total.items()):
        print(f"  {kind:13} {taken[kind]} of {count} taken for a product")
    print("  price, with JSON-LD hidden:", f1(prices))


def marked_prices(response: Response) -> list[Decimal]:
    products = [each for each in response.json_ld if "Product" in str(each.get("@type"))]
    written = re.findall(r'"(?:price|lowPrice)": "?(\d+(?:\.\d+)?)["},]', json.dumps(products))
    return [price for price in map(Decimal, written) if price]


if __name__ == "__main__":
    labelled_products("--blind" in sys.argv)
    mixed_pages("--blind" in sys.argv)
