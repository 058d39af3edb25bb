"""Redis as it is run in earnest: behind TLS, with an ACL, and with a replica to fail over to."""

import re
import threading
from contextlib import ExitStack

import pytest
import trustme

from tests.state.redis.site import timed_site
from tests.support.cli import chaser, started
from tests.support.machine import ROOT, free_port, program, server_process, wait_until
from tests.support.redis import RedisServer, redis_cluster

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "option", "is_accepted"),
    [
        ("127.0.0.1", "", True),
        ("other.example", "", False),
        ("other.example", "&ssl_cert_reqs=required", False),
        ("other.example", "&ssl_check_hostname=", False),
        ("other.example", "&ssl_check_hostname=false", True),
        ("other.example", "&ssl_cert_reqs=none", True),
    ],
)
def test_a_certificate_must_be_made_out_to_the_host(tmp_path, name, option, is_accepted):
    authority, port, pem = trustme.CA(), free_port(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(pem)
    tls = ["--tls-port", port, "--tls-cert-file", pem, "--tls-key-file", pem]
    url = f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={tmp_path}/ca.pem{option}"
    with RedisServer(tmp_path, *tls, "--tls-auth-clients", "no"), timed_site(2) as site:
        result = chaser("crawl", site.urls[0], "--state", url)
    if is_accepted:
        assert (result.status, len(result.items)) == (0, 2), result.err
    else:
        assert result.status == 2
        assert "certificate is not valid for '127.0.0.1'" in result.err


def acl_in_the_manual():
    return re.search(r"^ACL SETUSER .*", (ROOT / "docs/scaling.md").read_text(), re.M)[0].split()


@pytest.mark.parametrize("is_cluster", [False, True])
def test_the_acl_in_the_manual_is_enough(tmp_path, is_cluster):
    with ExitStack() as stack:
        site = stack.enter_context(timed_site(5))
        if is_cluster:
            nodes, database = stack.enter_context(redis_cluster(tmp_path)), 0
        else:
            nodes, database = [stack.enter_context(RedisServer(tmp_path))], 3
        for node in nodes:
            assert node.ask(*acl_in_the_manual()) == "OK"
        state = "--state", f"redis://chaser:PASSWORD@127.0.0.1:{nodes[0].port}/{database}"
        first = chaser("crawl", site.urls[0], *state, "--max-items", 2)
        rest = chaser("crawl", site.urls[0], *state, "--retry-failed", "--workers", 2)
        assert (first.err, rest.err, len(first.items + rest.items)) == ("", "", 5)
        assert chaser("status", *state).out.split()[:4] == ["5", "URLs", "done", "5"]
        assert "done" in chaser("why", site.urls[1], *state).out
        assert [node.ask("ACL", "LOG") for node in nodes] == [""] * len(nodes)


def test_an_acl_that_is_too_narrow_is_named(tmp_path):
    with RedisServer(tmp_path) as redis, timed_site(1) as site:
        redis.ask(*acl_in_the_manual(), "-blpop")
        state = f"redis://chaser:PASSWORD@127.0.0.1:{redis.port}/0"
        result = chaser("crawl", site.urls[0], "--state", state)
    assert result.status
    assert "ACL" in result.err and "blpop" in result.err


@pytest.mark.usefixtures("short_leases")
def test_a_failover_to_a_replica_and_back_loses_and_doubles_nothing(tmp_path):
    def fail_over(primary, replica):
        wait_until(lambda: replica.info("replication").get("master_link_status") == "up", "sync")
        wait_until(lambda: primary.ask("FAILOVER") == "OK", "the failover to start")
        wait_until(lambda: replica.info("replication")["role"] == "master", "the failover")

    with ExitStack() as stack:
        site = stack.enter_context(timed_site(30))
        quick = "--repl-diskless-sync-delay", 0
        first = stack.enter_context(RedisServer(tmp_path / "first", *quick))
        second = stack.enter_context(
            RedisServer(tmp_path / "second", *quick, "--replicaof", "127.0.0.1", first.port)
        )
        failed_over = threading.Event()
        site.before_answer = lambda _: len(site.log) < 10 or failed_over.wait(60)
        command = "crawl", site.urls[0], "--state", first.url, "--workers", 2
        workers = stack.enter_context(started(*command, "--job-name", "job"))
        wait_until(lambda: first.ask("ZCARD", "chaser:{job}:workers") == "2", "both workers")
        wait_until(lambda: len(site.log) >= 10, "some pages")
        fail_over(first, second)
        failed_over.set()
        assert "waiting for Redis" in workers.stderr.readline()
        fail_over(second, first)
        out, err = workers.communicate(timeout=120)
    assert workers.returncode == 0, err
    assert sorted(re.findall(r'^\{"url":"(.*?)"', out, re.M)) == sorted(site.urls)


def test_a_busy_worker_waits_while_its_server_is_a_replica(tmp_path):
    with ExitStack() as stack:
        site = stack.enter_context(timed_site(100))
        redis = stack.enter_context(RedisServer(tmp_path))
        command = "crawl", site.urls[0], "--state", redis.url, "--download-delay", 0.03
        worker = stack.enter_context(started(*command))
        wait_until(lambda: len(site.log) >= 10, "some pages")
        redis.ask("REPLICAOF", "127.0.0.1", free_port())
        assert "waiting for Redis" in worker.stderr.readline()
        redis.ask("REPLICAOF", "NO", "ONE")
        out, err = worker.communicate(timeout=120)
    assert (worker.returncode, len(out.splitlines())) == (0, 100), err


@pytest.mark.parametrize("database", [0, 3])
def test_a_sentinel_is_told_from_a_server(tmp_path, database):
    port, config = free_port(), tmp_path / "sentinel.conf"
    config.write_text(f"bind 127.0.0.1\nport {port}\ndir {tmp_path}\n")
    state = "--state", f"redis://127.0.0.1:{port}/{database}"
    with (
        server_process([program("redis-server"), config, "--sentinel"], port),
        timed_site(1) as site,
    ):
        for result in chaser("crawl", site.urls[0], *state), chaser("status", *state):
            assert (result.status, result.err.count("\n")) == (2, 1), result.err
            assert "is a Redis Sentinel" in result.err
