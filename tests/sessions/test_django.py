"""Logins against a real Django site whose sessions last three seconds."""

import csv
import importlib.util
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import chaser, environment
from tests.support.machine import free_port, missing, server_process, wait_until
from tests.support.sites import read_jsonl

pytestmark = pytest.mark.slow

NUMBERS = range(41)


class Club:
    def __init__(self, url, folder):
        self.url, self._events = url, folder / "events"

    def forget(self):
        self._events.write_text("")

    @property
    def events(self):
        return Counter(self._events.read_text().splitlines())

    def command(self, script):
        return [sys.executable, Path(__file__).with_name(script), self.url]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not importlib.util.find_spec("django"):
        missing("Django")
    folder, port = tmp_path_factory.mktemp("club"), free_port()
    with server_process([sys.executable, Path(__file__).with_name("club.py"), port, folder], port):
        yield Club(f"http://127.0.0.1:{port}", folder)


@pytest.fixture
def club(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server.forget()
    return server


def headings(rows):
    return Counter(row["heading"] for row in rows)


def orders_of(*users):
    return Counter(f"{user} {number}" for user in users for number in NUMBERS)


def test_two_accounts_get_exactly_their_own_pages_through_a_kill(club):
    command = club.command("accounts.py")
    with subprocess.Popen(command, env=environment()) as process:
        wait_until(lambda: club.events["order ann"] > 20, "half of the orders")
        process.kill()
    subprocess.run(command, env=environment(), check=True, timeout=120)
    rows = read_jsonl(Path("orders.jsonl"))
    assert headings(rows) == orders_of("ann", "bob")
    assert all(row["heading"].startswith(row["account"]) for row in rows)
    assert min(club.events["login ann"], club.events["login bob"]) >= 2
    assert not club.events["logout"]
    assert b"secret" not in Path("orders.state").read_bytes()


def test_one_account_with_no_code_after_a_wrong_password(club):
    command = ["crawl", f"{club.url}/orders/", "--field", "heading=h1", "-o", "orders.csv"]
    command += ["--state", "orders.state", "--login", f"{club.url}/login/"]
    command += ["--login-field", "username=ann", "--login-field", "password=@password.txt"]
    Path("password.txt").write_text("not the secret\n")
    refused = chaser(*command)
    assert (refused.status, club.events) == (1, {"refused": 1})
    assert "is the password right?" in refused.err
    assert "not the secret" not in refused.err
    Path("password.txt").write_bytes("\ufeffann's secret\r\n".encode())
    assert chaser(*command).status == 0
    with open("orders.csv", encoding="utf-8-sig") as file:
        assert headings(csv.DictReader(file)) == orders_of("ann")
    assert club.events["login ann"] >= 2


def test_the_admin_gives_each_group_once_and_never_its_login_page(club):
    fields = ["--login-field", "username=bob", "--login-field", "password=bob's secret"]
    result = chaser(
        *("crawl", f"{club.url}/admin/auth/group/", "--login", f"{club.url}/admin/login/", *fields),
        *("--no-obey-robots", "--allow", r"group/\d+/change/$", "--field", "heading=#content h2"),
        *("--download-delay", 0.1),
    )
    assert (result.status, result.err) == (0, "")
    groups = Counter(row["heading"] for row in result.items if "change" in row["url"])
    assert (groups, len(result.items)) == (Counter(f"group {n}" for n in range(40)), 41)
    assert club.events["login bob"] >= 2


def test_a_json_api_with_a_token_that_expires(club):
    command = club.command("bearer.py")
    subprocess.run(command, env=environment(), check=True, timeout=120)
    assert headings(read_jsonl(Path("orders.jsonl"))) == orders_of("ann")
    assert club.events["token ann"] >= 2


@pytest.mark.parametrize(
    ("page", "field", "status", "complaint"),
    [
        ("/login/", "user=ann", 1, "which has: csrfmiddlewaretoken, password, username"),
        ("/logout/", "username=ann", 1, "has no form with a password field"),
        ("/login/", "hunter2", 2, "takes NAME=VALUE"),
        ("/login/", "password=@hunter2", 2, "cannot read the file of --login-field password"),
    ],
)
def test_a_slip_in_the_flags_is_named_and_no_value_is_shown(club, page, field, status, complaint):
    result = chaser(
        "crawl", f"{club.url}/orders/", "--login", club.url + page, "--login-field", field
    )
    assert (result.status, club.events["refused"]) == (status, 0)
    assert complaint in result.err
    assert "hunter2" not in result.err
