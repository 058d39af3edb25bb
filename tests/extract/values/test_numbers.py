from decimal import Decimal

import pytest

from chaser_trio import Selector
from chaser_trio.extract.values.prices import prices_in
from tests.extract.pages import page


@pytest.mark.parametrize(
    ("language", "html", "expected"),
    [
        ("", "1.299,00 €", "1299.00"),
        ("en", "1.299,00 €", "1299.00"),
        ("de", "1.299", "1299"),
        ("de", "1,299", "1.299"),
        ("de-CH", "1.299", "1.299"),
        ("es-MX", "1,299", "1299"),
        ("en", "1,299", "1299"),
        ("", "$1,299", "1299"),
        ("en", "Rp 150.000", "150000"),
        ("en", "KWD 1.250", "1.250"),
        ("", "-5.50", "-5.50"),
        ("", "−£5.50", "-5.50"),
        ("", "Model X-15", "15"),
        ("", "0,125 kg", "0.125"),
        ("", "1.2k stars", "1200"),
        ("", "$2.5 Million", "2500000"),
        ("", "5kg", "5"),
        ("", "1.5e3", "1500"),
        ("", "12 x 500 ml £9.99", "9.99"),
        ("", "Size 12 £9.99", "9.99"),
        ("", "CHF 1'250.–", "1250"),
        ("", "Rs. 1,23,456", "123456"),
        ("fr", "1\u202f299,5", "1299.5"),
        ("fr", "35€99", "35.99"),
        ("ar", "١٢٫٥", "12.5"),
        ("", "$.75", "0.75"),
        ("", "In stock (20 available)", "20"),
        ("", "4.5/5", "4.5"),
        ("", "$12<sup>99</sup>", "12.99"),
        ("", "<del>£12.00</del> £9.99", "9.99"),
        ("", "<del>£12.00</del>", "12.00"),
    ],
)
def test_a_number_is_read_as_its_page_writes_it(language, html, expected):
    response = page(f"<html lang='{language}'><p>{html}")
    assert str(response.css("p").number()) == expected
    assert not response.left_out


@pytest.mark.parametrize("text", ["1,299", "1.299", "1.2.3", "03/04/2026", "1½", "9" * 5000])
def test_an_unclear_number_is_none_and_counted(text):
    response = page(f"<p>{text}")
    assert response.css("p").number() is None
    assert response.left_out == {"ambiguous number": 1}


def test_a_text_with_no_number_is_none_and_no_alarm():
    response = page("<p>Sold out")
    assert (response.css("p").number(), response.css("b").number()) == (None, None)
    assert not response.left_out


def test_markup_has_a_point_in_every_language_and_a_header_may_give_the_language():
    response = page("<data value=1.250>x</data><p>1.250", headers=[("Content-Language", "de")])
    assert response.css("data").number() == Decimal("1.25")
    assert response.css("p::text").number() == 1250


@pytest.mark.parametrize(
    ("text", "language", "host", "expected"),
    [
        ("$5 $6", "en", "a.com", ["5 USD", "6 USD"]),
        ("5 € 6 €", "de", "a.de", ["5 EUR", "6 EUR"]),
        ("$5", "en-US", "a.com.au", ["5 AUD"]),
        ("$5 CAD", "en", "a.com", ["5 CAD"]),
        ("NZD $5", "en", "a.com", ["5 NZD"]),
        ("$5", "es", "a.com", ["5 None"]),
        ("199,- kr", "nb", "a.com", ["199 NOK"]),
        ("价格¥88", "zh-CN", "a.com", ["88 CNY"]),
        ("TOP 10 for 3 European FARM 7", "en", "a.com", []),
    ],
)
def test_a_price_has_the_currency_of_its_place(text, language, host, expected):
    found = prices_in(text, language, f"https://{host}/")
    assert [f"{price.amount} {price.currency}" for price in found] == expected


@pytest.mark.parametrize(
    ("html", "query", "expected"),
    [
        ("<a href=a><img src=b></a>", "a", "/shelf/a"),
        ("<a href=a><img src=b></a>", "img::attr(src)", "/shelf/b"),
        ("<base href=/x/><h3><a href=a>A</a></h3>", "h3", "/x/a"),
        ("<img src='data:,' data-src=/big.png>", "img", "/big.png"),
        ("<a href=#><img src=/b></a>", "a", "/b"),
        ("<p style='background: url(\"/c.png\")'>", "p", "/c.png"),
        ("<meta property=og:image content=/d.png>", "meta", "/d.png"),
        ("<a href='javascript:go()'>A</a>", "a", None),
        ("<p>words", "p", None),
        ("<p>words", "a", None),
    ],
)
def test_an_address_is_absolute(html, query, expected):
    assert page(html).css(query).url() == (expected and f"https://books.example{expected}")


def test_xml_has_numbers_and_addresses():
    feed = Selector("<a><p>9.99 USD</p><l>https://a.example/</l></a>", type="xml")
    assert (feed.css("p").number(), feed.css("l").url()) == (Decimal("9.99"), "https://a.example/")
