"""Crawls the club at the URL in its argument, as two accounts."""

import sys

import trio

from chaser_trio import CrawlTrapper, Engine, JsonlStore, Session


class Orders(CrawlTrapper):
    start_urls = [f"{sys.argv[1]}/orders/"]
    session = Session(login="log_in")
    password = ""

    async def log_in(self):
        page = await self.fetch("/login/")
        await self.fetch(page.submit("form", {"username": self.name, "password": self.password}))

    def parse_item(self, response):
        yield {"account": self.name, "heading": response.css("h1").text()}


ann, bob = Orders(name="ann", password="ann's secret"), Orders(name="bob", password="bob's secret")
trio.run(Engine(pipeline=[JsonlStore("orders.jsonl")], frontier_db="orders.state").run, ann, bob)
