from typing import Annotated

import pytest
from pydantic import Field, ValidationError

from chaser_trio import (
    ChaserError,
    Item,
    ItemLoader,
    Selector,
    SettingsError,
    compose,
    first,
    join,
    strip,
)
from tests.extract.pages import page

PAGE = page("<h1> Emma </h1><p>£3.50</p><ul><li> old </li><li> </li><li>good</li></ul>")


class Book(Item):
    title: str = Field(alias="Title")
    price: float = 0
    tags: Annotated[list[str], Field(max_length=5)] | None = None


def test_a_scalar_gets_the_first_value_and_a_list_gets_all():
    loader = ItemLoader(Book, response=PAGE)
    loader.add_css("title", "h2::text")
    loader.add_css("title", "h1::text", processor=strip)
    loader.add_value("title", "Untitled")
    loader.add_xpath("tags", "//li/text()", processor=strip)
    loader.add_value("tags", "novel")
    loader.add_css("price", "p::text", processor=compose(first(), lambda text: text.lstrip("£")))
    assert loader.load() == Book(Title="Emma", price=3.5, tags=["old", "good", "novel"])


def test_a_processor_sees_even_an_empty_list():
    loader = ItemLoader(Book, selector=PAGE.css("ul"))
    loader.add_css("title", "h1::text", processor=first("Untitled"))
    loader.add_css("price", "p::text", processor=compose(first(), float))
    assert loader.load() == Book(Title="Untitled")


def test_processors_compose_in_any_order():
    assert compose(strip, join("/"))([" a", " ", "b ", 0]) == "a/b/0"
    assert compose(join("/"), strip, first())([" a", "b "]) == "a/b"


def test_nothing_found_fills_only_a_field_that_can_be_empty():
    class Note(Item):
        tags: list[str]
        author: str | None

    loader = ItemLoader(Note, response=PAGE).add_css("tags", "b").add_css("author", "b")
    assert loader.load() == Note(tags=[], author=None)
    with pytest.raises(ValidationError, match="Field required"):
        ItemLoader(Book, response=PAGE).add_css("title", "b").load()


def test_mistakes_are_named():
    with pytest.raises(ChaserError, match="Book has no field 'titel'; did you mean 'title'"):
        ItemLoader(Book).add_value("titel", "x")
    with pytest.raises(ChaserError, match="needs response= or selector="):
        ItemLoader(Book).add_css("title", "h1")


def test_a_loader_without_a_class_says_where_that_goes():
    with pytest.raises(SettingsError, match="class as its first argument"):
        ItemLoader(selector=Selector("<p>"))
