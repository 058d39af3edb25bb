from chaser_trio.api import history
from chaser_trio.api.folder import now
from chaser_trio.api.identity import find_key
from chaser_trio.api.items import ItemLog
from chaser_trio.api.models import PassView
from chaser_trio.api.results import JobResults
from chaser_trio.stats import Stats


def test_the_oldest_rows_go_first_and_then_the_oldest_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "MOST_PASSES", 5)
    monkeypatch.setattr(history, "MOST_BYTES", 25_000)
    kept = history.History(tmp_path / "history.db")
    for number in range(1, 31):
        kept.add(PassView(number=number, ended=now(), items=1, changes=None), [b"1" * 10_000])
    passes = [(each.number, each.has_rows) for each in kept.passes(0, 100).passes]
    assert passes == [(30, True), (29, True), (28, False), (27, False), (26, False)]
    assert (kept.changes(28), kept.changes(29).read(0, 9)) == (None, [b"1" * 10_000])
    assert (tmp_path / "history.db").stat().st_size < 100_000


def test_a_key_is_a_name_or_a_link_and_never_an_amount():
    rows = [{"url": "/", "cost": f"EUR {n},50", "what": f"Lamp no. {n}"} for n in range(9)]
    assert find_key(rows + [row | {"url": "/sale"} for row in rows], ["url"]) == ["what"]
    assert find_key([row | {"sku": n} for n, row in enumerate(rows)], ["url"]) == ["sku"]
    assert find_key([*rows, {"url": "/", "cost": "1", "what": None}], ["url"]) == []


def test_the_logs_that_format_2_left_become_the_history(tmp_path):
    rows = {"items": [b"{}"] * 3, "changes": [b'{"n":1,"_change":"gone","_previous":null}']}
    for kind, number in (("items", 1), ("items", 2), ("changes", 2), ("items", 3)):
        ItemLog(tmp_path, kind, number, Stats).replace(rows[kind])
    results = JobResults(tmp_path)
    results.adopt_passes_before(3)
    results.keep_only(3)
    passes = [(p.number, p.items, p.changes) for p in results.history.passes(0, 9).passes]
    assert passes == [(2, 3, {"new": 0, "changed": 0, "gone": 1}), (1, 3, None)]
    assert [*results.history.changes(2).lines()] == rows["changes"]
    assert [file.name for file in tmp_path.glob("*.jsonl")] == ["items-3.jsonl"]
