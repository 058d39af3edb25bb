"""Real Redis servers, and what it takes to drive a frontier store by hand."""

import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from chaser_trio import Request, urls
from chaser_trio.config import CrawlConfig, TrapperConfig
from chaser_trio.frontier.keys import identity
from chaser_trio.frontier.queued import QueuedRequest, details_of, rank_of
from chaser_trio.policy.outcome import Outcome
from chaser_trio.policy.scope import Provenance
from chaser_trio.settings.fields import Settings
from tests.support.machine import free_port, program, server_process, wait_until

DONE = Outcome("done", status=200)


class RedisServer:
    def __init__(self, folder, *options):
        self.folder, self.port = Path(folder), free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._options = options
        self._running = ExitStack()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port]
        command += ["--dir", self.folder, "--save", "", *self._options]
        self.process = self._running.enter_context(server_process(command, self.port))
        wait_until(lambda: "LOADING" not in self.ask("PING"), "Redis to load")

    def kill(self):
        self.process.kill()
        self._running.close()

    def ask(self, *command):
        words = [program("redis-cli"), "-h", "127.0.0.1", "-p", self.port, *command]
        return subprocess.run(map(str, words), capture_output=True, text=True).stdout.strip()

    def info(self, section):
        lines = self.ask("INFO", section).splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)


@contextmanager
def redis_cluster(folder, *more_options):
    """Three primaries that share the slots."""
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(3)]
        for index, bus in enumerate(buses):
            options = ("--cluster-enabled", "yes", "--cluster-port", bus, *more_options)
            node = stack.enter_context(RedisServer(Path(folder, str(index)), *options))
            node.ask("CLUSTER", "ADDSLOTSRANGE", index * 5462, min(index * 5462 + 5461, 16383))
            node.ask("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for other, other_bus in zip(nodes, buses, strict=False):
                node.ask("CLUSTER", "MEET", "127.0.0.1", other.port, other_bus)
            nodes.append(node)
        wait_until(
            lambda: all("cluster_state:ok" in node.ask("CLUSTER", "INFO") for node in nodes),
            "the cluster to form",
        )
        yield nodes


def config_for(job, *, trapper="Books", methods=("book",), **settings):
    method = dict.fromkeys(methods, print).get
    trapper = TrapperConfig(
        name=trapper, scope=None, handle_statuses=(), mime_types={}, method=method
    )
    return CrawlConfig.make(Settings(job_name=job, **settings), [trapper])


def queued(url, *, depth=0, parent=None, seed="https://a.example/", **options):
    request, host = Request(url, **options), urls.host_of(url)
    rank = rank_of(request.priority, depth, "bfs")
    provenance = Provenance(trapper=0, seed=seed, hosts=(host,), private=False)
    key, details = identity(request, 0), details_of(request)
    return QueuedRequest(key, url, host, rank, depth, parent, time.time() // 1, provenance, details)


async def granted(store, wanted=10):
    return [each for each, _ in (await store.lease(wanted)).requests]


def complete(store, leased, outcome=DONE, *, spent=True):
    store.release(leased, store.throttle(leased.host), pause=0, spent=spent)
    store.finish(leased, outcome)
