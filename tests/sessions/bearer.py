"""Reads the club's API at the URL in its argument, with a bearer token."""

import sys

import trio

from chaser_trio import Engine, JsonlStore, Session, Trapper


class Api(Trapper):
    start_urls = [f"{sys.argv[1]}/api/orders"]
    session = Session(login="log_in")

    async def log_in(self):
        got = await self.fetch("/api/token", json={"username": "ann", "password": "ann's secret"})
        return {"Authorization": f"Bearer {got.json()['token']}"}

    def parse(self, response):
        page = response.json()
        return [*page["orders"], page["next"] and response.follow(page["next"])]


trio.run(Engine(pipeline=[JsonlStore("orders.jsonl")]).run, Api())
