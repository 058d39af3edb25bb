"""`chaser mcp` in a process of its own, through the official client."""

import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio
from mcp import Client, StdioServerParameters

from chaser_trio.mcp.replies import MAX_CHARS
from tests.support.cli import environment


@dataclass
class Agent:
    client: Client

    async def call(self, tool, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert bool(result.is_error) == fails, content.text
        assert len(content.text) <= MAX_CHARS
        return content.text

    async def finished(self, name):
        """The crawl's status, once it has stopped running."""
        with anyio.fail_after(120):
            while (status := await self.call("status", name=name)).startswith(f"{name}: running"):
                await anyio.sleep(0.1)
        assert status.startswith(f"{name}: finished"), status
        return status

    async def crawl(self, name, **arguments):
        await self.call("crawl", name=name, **arguments)
        return await self.finished(name)


@asynccontextmanager
async def agent(data, *, allow_private=True, env=None):
    arguments = ["-m", "chaser_trio", "mcp", f"--data={data}", *["--allow-private"] * allow_private]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=environment(env))
    async with Client(server) as client:
        yield Agent(client)
