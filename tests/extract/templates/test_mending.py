"""A shop in a generated design is read, redesigned, and mended."""

import random
from datetime import date
from decimal import Decimal

import pytest

from chaser_trio import Template
from chaser_trio.extract.templates.mending import mends_for
from chaser_trio.testing import FakeResponse
from tests.support.redesigns import Redesign, outcome_of

BOOKS = [{"title": f"Book {'abcdefghijkl'[n] * 3}", "price": f"{6 + n}.75"} for n in range(12)]
OLD = Template({"title": "h1", "price": ".price"})


def pages(html, books=BOOKS, **columns):
    """A page for each book. `columns` are lists of further values for `html`."""
    return [
        (FakeResponse(html=html.format(**book, **{k: v[n] for k, v in columns.items()})), [book])
        for n, book in enumerate(books)
    ]


def proposed(examples, template=OLD, lost=()):
    return [str(mend) for mend in mends_for(examples, template, lost)]


@pytest.mark.parametrize("seed", [*range(8), 156, 299])
def test_a_generated_redesign_is_mended_and_never_wrongly(seed):
    assert set(outcome_of(Redesign(random.Random(seed))).values()) <= {"mended", "gone", "kept"}


def test_an_entry_that_quotes_its_neighbour_is_told_from_it_every_time():
    outcomes = [outcome_of(Redesign(random.Random(1202)))["title"] for _ in range(6)]
    assert outcomes == ["mended"] * 6


def test_a_mend_says_for_how_many_items_it_is_right():
    now = [book["price"] for book in BOOKS[:-1]] + ["1.00"]
    assert proposed(pages("<h1>{title}</h1><b class=cost>{now}</b>", now=now)) == [
        "try --field 'price=.cost', which gives the known price for 11 of 12 items"
    ]


@pytest.mark.parametrize(
    "rest",
    [
        "<del>{price}</del> <b>1.00</b>",
        "<p class=x><s>£{price}</s></p>",
        "<p class=oldPrice>{price}</p>",
        "<p class=list-price>{price}</p>",
        "<p>Was {price}</p>",
        "<p><span>Was</span> <span>{price}</span></p>",
        "<p class=cost>{other}</p>",
        "<ul>" + "".join(f"<li>{book['price']}" for book in BOOKS),
    ],
)
def test_nothing_is_proposed_for_a_former_price_or_that_of_another(rest):
    other = [book["price"] for book in BOOKS[1:] + BOOKS[:1]]
    assert proposed(pages("<h1>{title}</h1>" + rest, other=other)) == []


def test_a_value_that_most_items_share_is_not_taken_from_the_footer():
    books = [book | {"by": "Ann" if n % 6 else "Bob"} for n, book in enumerate(BOOKS)]
    template = Template({"by": ".byline"})
    assert proposed(pages("<h1>{title}</h1><p class=owner>Ann", books), template) == []
    assert "'by=.who'" in proposed(pages("<p class=owner>Ann<p class=who>{by}", books), template)[0]


def test_a_stale_attribute_gives_way_to_what_a_reader_sees():
    now = [book["price"] for book in BOOKS[:-2]] + ["1.00", "2.00"]
    [line] = proposed(pages("<h1 data-price={price}>{title}</h1><b class=cost>{now}</b>", now=now))
    assert "'price=.cost'" in line


def test_addresses_and_dates_keep_their_form():
    books = [
        {"path": f"/b/{n}", "link": f"https://example.com/b/{n}", "day": date(2024, 3, n)}
        for n in range(13, 20)
    ]
    old = Template({"path": ".a::attr(href)", "link": ".a::url", "day": ".a::date"})
    examples = pages("<a class=more href={path}>More</a><p class=when>{day:%d %B %Y}", books)
    selectors = [mend.selector for mend in mends_for(examples, old)]
    assert selectors == [".more::attr(href)", ".more::url", ".when::date"]


def test_a_value_that_is_written_anew_is_said_to_be():
    [line] = proposed(pages("<h1>{title}</h1><b class=cost>£{price}</b>"))
    assert line.endswith("for 12 of 12 items, though written in another way")


def test_a_number_keeps_its_conversion():
    books = [book | {"price": Decimal(book["price"])} for book in BOOKS]
    examples = pages("<b class=cost>£{price}</b>", books)
    [mend] = mends_for(examples, Template({"price": ".price::number"}))
    assert (mend.selector, mend.is_exact) == (".cost::number", True)


def test_for_code_only_lost_fields_are_mended_and_numbers_are_found_in_text():
    books = [book | {"price": float(book["price"]), "seen": True} for book in BOOKS]
    cards = "".join(f"<li class=card><b>{b['title']}</b><i>£{b['price']}</i>" for b in books)
    mends = mends_for([(FakeResponse(html=cards), books)], None, {"price", "seen"})
    assert [(mend.field, mend.selector) for mend in mends] == [(None, "li.card"), ("price", "i")]


def test_a_day_is_found_again_where_it_now_has_a_time():
    books = [{"day": date(2024, 3, n)} for n in range(13, 20)]
    examples = pages("<time datetime={day}T10:30Z>Then</time>", books)
    [mend] = mends_for(examples, Template({"day": ".published::date"}))
    assert (mend.selector, mend.is_exact) == ("time::date", False)
