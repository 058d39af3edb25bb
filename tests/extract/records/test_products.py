import json
from decimal import Decimal

import pytest

from chaser_trio import Product, Response

URL = "https://shop.example/oak-cask"
BUY = "<button>Add to basket</button>"


def read(body, *things, head="", url=URL, language="en"):
    markup = "".join(f"<script type=application/ld+json>{json.dumps(t)}</script>" for t in things)
    html = f"<html lang={language}><meta charset=utf-8><title>Oak Cask</title>{head}{markup}{body}"
    return Response(url=url, body=html.encode()).product


def shop(offer, *things, **options):
    return read(f"<main><h1>Oak Cask</h1>{offer}{BUY}<p>In stock</p></main>", *things, **options)


def marked(price, name="Oak Cask", **more):
    offer = {"@type": "Offer", "price": price, "priceCurrency": "GBP"}
    return {"@type": "Product", "name": name, "offers": offer, **more}


def cards(count):
    card = "<li><a href=/p{0}><img src=/{0}.jpg></a><h3><a href=/p{0}>Ware {0}</a></h3>"
    return (
        "<ul>"
        + "".join(f"{card.format(n)}<p class=price>£{n + 1}.00</p>{BUY}" for n in range(count))
        + "</ul>"
    )


def test_a_page_with_no_markup_gives_all_that_it_shows():
    found = read(
        "<div><img class=photo src=/cask.jpg><h1>Oak Cask</h1>"
        "<p class=price><del>1.499,00 €</del> 1.299,00 €</p><p>Nicht auf Lager</p>"
        "<dl><dt>Artikelnummer<dd>OC-1<dt>EAN<dd>9780306406157<dt>Marke<dd>Küfer</dl></div>",
        language="de",
    )
    assert found == Product(
        url=URL,
        name="Oak Cask",
        price=Decimal(1299),
        regular_price=Decimal(1499),
        currency="EUR",
        in_stock=False,
        sku="OC-1",
        gtin="9780306406157",
        brand="Küfer",
        image="https://shop.example/cask.jpg",
    )


@pytest.mark.parametrize(
    "other",
    [
        "<p class=price><s>£30.00</s></p>",
        "<p class='price price--compare'>£30.00</p>",
        "<p class=price>Was £30.00</p>",
        "<div><span class=price>RRP:</span> <span class=price>£30.00</span></div>",
        "<p class=regular-price>£30.00</p>",
        "<p class=price>4 payments of £5.00</p>",
        "<p class=price>3 x £6.66</p>",
        "<p class=price>£2.00/month</p>",
        "<p class=price>£4.00 per 100 ml</p>",
        "<p class=price>£4.00 <small>/ kg</small></p>",
        "<p class=price>Delivery: £3.95</p>",
        "<p class=price>+ £3.95 shipping</p>",
        "<p class=price>You save £10.00</p>",
        "<p class=price>£16.66 ex VAT</p>",
        "<p class=price hidden>£1.00</p>",
        "<div class=related><p class=price>£7.00</p></div>",
        cards(2),
    ],
)
def test_another_amount_is_never_the_price(other):
    assert shop(f"{other}<p class=price>£19.99</p>").price == Decimal("19.99")


@pytest.mark.parametrize(
    "offer",
    [
        "<p class=price><span>£</span><span>19</span><sup>99</sup></p>",
        "<p class=price><b>19<i>.</i></b><b>99</b> <i>€</i></p>",
        "<p class=price>19<sup>€99</sup></p>",
        "<p class=price>£19.99 - £25.00</p>",
        "<p class=price>19,99 – 25,00 €</p>",
        "<p class=price>Was £30.00, now £19.99</p>",
    ],
)
def test_a_price_in_pieces_or_in_a_range_is_read(offer):
    assert shop(offer).price == Decimal("19.99")


@pytest.mark.parametrize(
    ("offer", "things", "expected"),
    [
        ("<p class=price>£19.99</p>", [marked("25.00")], "19.99"),
        ("<p class=price><del>£25.00</del></p>", [marked("25.00")], None),
        ("", [marked("7.00", "Bung"), marked(19.99)], "19.99"),
        ("<p>£3.00 gift wrap</p><p>£19.99</p>", [marked("19.99")], "19.99"),
        ("", [marked("0.00")], None),
        ("", [marked("19.990")], "19.99"),
        ("", [marked(19.990000000000002)], "19.99"),
        ("", [marked("1,299.00")], "1299.00"),
    ],
)
def test_markup_and_page_check_each_other(offer, things, expected):
    assert shop(offer, *things).price == (expected and Decimal(expected))


def test_of_variants_it_is_the_one_on_offer_or_else_the_lowest_in_stock():
    offers = [
        {"price": price, "sku": f"V{price}", "url": f"{URL}?v={price}", "availability": stock}
        for price, stock in [(30, "InStock"), (10, "OutOfStock"), (20, "InStock")]
    ]
    thing = marked(0) | {"offers": offers}
    assert shop("", thing).sku == "V20"
    assert shop("", thing, url=f"{URL}?v=30").sku == "V30"
    assert shop("<p class=price>£30.00</p>", thing).sku == "V30"


def test_marked_up_names_are_plain_text_and_a_wrong_gtin_is_none():
    thing = marked(
        5, "Oak &amp;amp; <b>Cask</b>", brand={"name": "A&amp;B"}, gtin13="9780306406158"
    )
    found = shop("", thing)
    assert (found.name, found.brand, found.gtin) == ("Oak & Cask", "A&B", None)


@pytest.mark.parametrize(("price", "expected"), [("19.99", Decimal("19.99")), ("1999", None)])
def test_scripts_are_the_last_resort_unless_they_may_count_cents(price, expected):
    wares = f"{{name: 'Bung', price: 3.5}}, {{name: 'Oak Cask', price: {price}}}"
    state = f"<script>s = {{all: [{wares}]}}</script>"
    assert shop(f"<p>SKU: C-1</p>{state}").price == expected


@pytest.mark.parametrize(
    "things",
    [[], [marked(1, f"Ware {n}") for n in range(4)], [marked(1) | {"offers": {"lowPrice": 1}}]],
)
def test_a_category_is_no_product(things):
    assert read(f"<h1>Oak Cask</h1>{cards(4)}", *things) is None


def test_an_article_that_names_a_price_is_no_product():
    assert read("<h1>Oak Cask</h1><p>It cost £19.99 then.</p>", {"@type": "BlogPosting"}) is None


@pytest.mark.parametrize(
    ("canonical", "expected"), [("/oak-cask", URL), ("/", f"{URL}?a"), ("/shop", f"{URL}?a")]
)
def test_a_canonical_address_counts_unless_it_is_that_of_the_whole_site(canonical, expected):
    head = f"<link rel=canonical href={canonical}>"
    assert shop("<p class=price>£5</p>", head=head, url=f"{URL}?a").url == expected


@pytest.mark.parametrize(
    "odd", [None, [], [[None]], {}, {"@type": {}}, True, 1e400, -1, "x" * 99, {"price": {"a": []}}]
)
def test_odd_markup_raises_nothing(odd):
    names = ["name", "offers", "image", "brand", "sku", "url", "hasVariant", "mainEntity"]
    for thing in (marked(5) | dict.fromkeys(names, odd), marked(odd)):
        assert shop("<p class=price>£5</p>", thing).price == 5
