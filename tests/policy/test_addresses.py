import pytest

from chaser_trio.policy.addresses import is_private
from chaser_trio.urls import host_of, parse


@pytest.mark.parametrize(
    "host",
    [
        *["localhost", "localhost.", "app.localhost", "0.0.0.0", "127.0.0.1", "[::1]", "::1"],
        *["10.1.2.3", "172.16.0.1", "192.168.0.1", "100.64.0.1", "[fd00::1]"],
        *["169.254.1.1", "[fe80::1]", "224.0.0.1", "[ff0e::1]"],
        *["[::ffff:a00:1]", "[64:ff9b::a00:1]", "[2002:a00:1::]"],
    ],
)
def test_addresses_off_the_public_internet_are_private(host):
    assert is_private(host)


@pytest.mark.parametrize(
    "host",
    [
        *["books.example", "notlocalhost", "localhost.example", "10.0.0.1.example", "web1"],
        *["8.8.8.8", "172.32.0.1", "[2600::1]", "[::ffff:808:808]", "[64:ff9b::808:808]"],
    ],
)
def test_other_names_and_addresses_are_public(host):
    assert not is_private(host)


@pytest.mark.parametrize(
    "spelling", ["127.1", "0x7f000001", "2130706433", "0177.0.0.1", "LocalHost"]
)
def test_another_spelling_of_loopback_is_private_once_parsed(spelling):
    assert is_private(host_of(parse(f"http://{spelling}/").href))
