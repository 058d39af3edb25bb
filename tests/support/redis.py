"""Real Redis servers, for as long as a test needs them."""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.machine import free_port, program, server_process, wait_until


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
def redis_cluster(folder):
    """Three primaries that share the slots."""
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(3)]
        for index, bus in enumerate(buses):
            options = ("--cluster-enabled", "yes", "--cluster-port", bus)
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
