"""Errors reach another process as they would print in their own."""

import re
import threading
import traceback

import pytest
from pydantic import BaseModel

from chaser_trio.actors.parser.processes.pickling import Codec


class TwoArguments(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")


class Prefixed(Exception):
    def __init__(self, text):
        super().__init__(f"bad {text}")


class Number(BaseModel):
    value: int


def holding_a_lock():
    error = OSError(2, "gone")
    error.lock = threading.Lock()
    error.add_note("a note")
    raise error


def chained():
    try:
        return 1 + {"a": 1}["b"]
    except KeyError as error:
        raise TwoArguments(7, "seven") from error


def grouped():
    try:
        holding_a_lock()
    except OSError as error:
        raise ExceptionGroup("both", [error, Prefixed("x")])  # noqa: B904


def its_own_cause():
    error = Prefixed("circle")
    raise error from error


def printed(error):
    return "".join(traceback.format_exception(error))


def without_column_marks(text):
    return re.sub(r"(?m)^[ |]*[~^]+\n", "", text)


def endless():
    endless()


def invalid():
    Number(value="x")


@pytest.mark.parametrize(
    "fail", [holding_a_lock, chained, grouped, its_own_cause, endless, invalid]
)
def test_an_error_prints_the_same_after_a_round_trip(fail):
    with pytest.raises(Exception) as caught:
        fail()
    codec, error = Codec(), caught.value
    for _ in range(2):  # a hook's error goes to a parser process, and comes back in a log
        error = codec.loads(codec.dumps(error))
        assert printed(error) == without_column_marks(printed(caught.value))
        assert isinstance(error, caught.type)
