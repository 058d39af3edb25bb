import enum
import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import HttpUrl, field_validator

from chaser_trio import Item
from chaser_trio.items import storable

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.binary(),
    st.dates(),
    st.text(st.characters()),
    st.just("$type"),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner) | st.tuples(inner) | st.dictionaries(SCALARS, inner) | st.sets(SCALARS)
    ),
    max_leaves=8,
)


def round_trip(value):
    return storable.decode(json.loads(json.dumps(storable.encode(value))))


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(VALUES)
def test_values_come_back_equal(value):
    assert round_trip(value) == value


class Colour(enum.Enum):
    RED = "red"


class Priced(Item):
    price: Decimal

    @field_validator("price", mode="before")
    @classmethod
    def without_currency(cls, text):
        return text.removeprefix("£")


class Fancy(Priced):
    link: HttpUrl
    colour: Colour


@pytest.mark.parametrize(
    "value",
    [
        [datetime.now(UTC), date.today(), uuid4()],
        Priced(price="£1.50"),
        Fancy(link="https://a.example/", colour="red", price="£2"),
    ],
    ids=["dates", "validated", "fancy"],
)
def test_richer_values_come_back_as_their_own_types(value):
    assert round_trip(value) == value


def test_a_model_whose_class_is_gone_comes_back_as_a_dict_and_nothing_is_imported():
    stored = storable.encode(Priced(price="£1")) | {"class": ["antigravity", "Gone"]}
    assert storable.decode(stored) == {"price": Decimal(1)}


def test_a_model_is_found_under_another_module_name():
    stored = storable.encode(Priced(price="£1")) | {"class": ["__main__", "Priced"]}
    assert storable.decode(stored) == Priced(price="£1")


def test_an_odd_value_is_refused_in_meta_but_kept_as_text_in_an_item():
    with pytest.raises(TypeError, match="Colour"):
        storable.encode({"colour": Colour.RED})
    assert storable.encode_item({"colour": Colour.RED}) == {"colour": "red"}
