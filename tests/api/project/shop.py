"""Trappers of the project that the test server is started in. None uses the network."""

import logging
import sys
from dataclasses import dataclass
from pathlib import Path

import anyio

from chaser_trio import Trapper
from chaser_trio.testing import FakeWeb


class Numbers(Trapper):
    start_urls = [f"https://shop.example/{n}" for n in range(5)]
    transport = FakeWeb(default=lambda visit: "<p>page</p>")

    def parse(self, response):
        yield {"n": response.url.rpartition("/")[2], "via": response.request.headers.get("via")}


class Stamp:
    def before_request(self, request):
        return request.replace(headers={"via": "hook"})


class Equipped(Numbers):
    hooks = [Stamp()]
    pipeline = [lambda item: None if item["n"] == "3" else item]


class Talks(Numbers):
    async def open(self):
        self.log.warning("opening time")


class OwnLog(Numbers):
    def __init__(self):
        self.log = logging.getLogger("shop")


@dataclass(frozen=True)
class Frozen(Numbers):
    pass


class NeverOpens(Numbers):
    async def open(self):
        self.log.warning("opening")
        await anyio.sleep_forever()


class Bulky(Numbers):
    def parse(self, response):
        return [{"n": n, "text": "x" * 100_000} for n in range(50)]


class Clogged(Numbers):
    start_urls = [f"https://shop.example/{n}" for n in range(5000)]
    pipeline = [lambda item: anyio.sleep(0.02)]
    custom_settings = {"concurrency": 1}


class Broken(Numbers):
    def start_requests(self):
        raise RuntimeError("no answer from postgresql://ann:hunter2@db.example/shop")


class Exits(Numbers):
    def parse(self, response):
        sys.exit("enough")


class FailsOnce(Numbers):
    tried = False

    async def open(self):
        if not FailsOnce.tried:
            FailsOnce.tried = True
            raise OSError("not yet")


class NotATrapper(Path):
    pass


class Labelled(Numbers):
    label = ""

    def parse(self, response):
        yield {"label": self.label}
