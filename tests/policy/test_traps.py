import pytest

from chaser_trio import Response
from chaser_trio.policy.traps import MAX_REPEATED_PAGES, is_trap, signature

GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
RUSSIAN = "январь февраля март апреля"


def month(names, n):
    return f"{names.split()[n % len(names.split())]} {2026 + n // 12}"


def is_cut(page, length):
    """Walk a chain whose page `n` is `page(n)`: its path, and its content."""
    last, repeats = 0, 0
    for n in range(length):
        (path, content), (onward, _) = page(n), page(n + 1)
        body = f"<body><p>{content}</p> <a href={onward}>next</a>".encode()
        now = signature(Response(url=f"https://a.example{path}", body=body, depth=n))
        last, repeats = now, repeats + 1 if now and now == last else 0
        if is_trap(onward, repeats):
            return True
    return False


ENDLESS = {
    "next year": lambda n: (f"/y/{2026 + n}", f"Events in {2026 + n}, {2027 + n}"),
    "last year": lambda n: (f"/y/{2026 - n}", f"Events in {2026 - n}"),
    "another era": lambda n: (f"/calendar?y={5787 + n}", f"{5786 + n} {5787 + n}"),
    "German": lambda n: (f"/m/{n}", f"{month(GERMAN, n)} 01.{n % 12 + 1}.{2026 + n // 12}"),
    "Russian": lambda n: (f"/m/{n}", month(RUSSIAN, n)),
    "a footer": lambda n: (f"/m/{n}", f"Nothing<footer>{n * 7919:x}</footer>"),
    "seconds": lambda n: (f"/m/{n}", f"Nothing. Erstellt in 0,0{n} Sekunden, {n * 3} ms"),
    "a render time": lambda n: (f"/m/{n}", f"Nothing. Render time: 0.{n} at 08:15:02.{n}"),
}
LONG = {
    "numbers": lambda n: (f"/p/{n}", f"Item {n}"),
    "high numbers": lambda n: (f"/p/{50_000 + n}", f"Item {50_000 + n}"),
    "events": lambda n: (f"/calendar/{2026 + n}", f"{2026 + n}: {'x' * (n % 50 + 3)}"),
    "lap times": lambda n: (f"/p/{n}", " ".join(f"{lap}.{n} s" for lap in range(5))),
}


@pytest.mark.parametrize("chain", ENDLESS)
def test_a_chain_that_differs_only_in_dates_and_timings_is_cut(chain):
    assert is_cut(ENDLESS[chain], MAX_REPEATED_PAGES + 30)


@pytest.mark.parametrize("chain", LONG)
def test_a_long_listing_is_followed_to_its_end(chain):
    assert not is_cut(LONG[chain], 2500)
