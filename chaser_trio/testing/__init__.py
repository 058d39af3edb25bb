"""For testing trappers and actors with no network."""

from chaser_trio.actors.supervisor import Actors
from chaser_trio.testing.actors import (
    FakeFetcher,
    FakeFrontier,
    FakeParser,
    FakePipeline,
    FakeStats,
)
from chaser_trio.testing.responses import FakeResponse, assert_items
from chaser_trio.testing.web import FakePage, FakeWeb, Visit

__all__ = [
    "Actors",
    "FakeFetcher",
    "FakeFrontier",
    "FakePage",
    "FakeParser",
    "FakePipeline",
    "FakeResponse",
    "FakeStats",
    "FakeWeb",
    "Visit",
    "assert_items",
]
