import pytest

from chaser_trio import SettingsError
from chaser_trio.pipeline.stores.outputs import store_for


@pytest.mark.parametrize(
    ("kind", "targets"),
    [
        ("JsonlStore", ["a.jsonl", "a.ndjson", "a.jl"]),
        ("CsvStore", ["a.csv", "A.CSV"]),
        ("DbStore", ["a.db", "a.sqlite", "a.sqlite3", "sqlite:///a.csv", "postgres://localhost/a"]),
        ("ExportStore", ["a.json", "a.tsv", "a.jsonl.gz", "a.CSV.zst", "a.parquet", "a.xlsx"]),
        ("WarcStore", ["a.warc", "a.warc.gz"]),
    ],
)
def test_the_suffix_or_the_scheme_picks_the_store(kind, targets):
    stores = [store_for(target, if_exists="refuse") for target in targets]
    assert {(type(store).__name__, store.if_exists) for store in stores} == {(kind, "refuse")}


def test_a_dash_is_standard_output():
    assert store_for("-", if_exists="refuse").name == "standard output"


def test_a_database_path_is_never_read_as_a_url(tmp_path):
    path = tmp_path / "what?50%.db"
    assert store_for(str(path), if_exists="append").name == f"{path} (table items)"


@pytest.mark.parametrize("target", ["a.xml", "a.gz", "a", "postgresql:me:secret@host/name"])
def test_an_unknown_format_lists_the_choices(target):
    with pytest.raises(SettingsError, match=r"\.jsonl.*\.csv.*database URL") as raised:
        store_for(target, if_exists="append")
    assert "secret" not in str(raised.value)
