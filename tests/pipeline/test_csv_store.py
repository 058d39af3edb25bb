import csv
import io
import random

import pytest

from chaser_trio import CsvStore, OutputError
from chaser_trio.pipeline.stores.csv_format import Layout
from tests.pipeline.driver import Frontier, read_csv, write_page


@pytest.fixture
def path(tmp_path):
    return tmp_path / "items.csv"


def test_widening_keeps_every_cell_as_the_csv_module_reads_it():
    chance = random.Random(1)
    for delimiter in ",;\t":
        rows = [
            [
                "".join(chance.choices('a,;\t"\r\n', k=chance.randrange(5)))
                for _ in range(chance.randint(1, 3))
            ]
            for _ in range(500)
        ]
        layout = Layout(list("abcd"), delimiter, b"\n")
        old = io.BytesIO(b"".join(map(layout.row, [["a"], *rows])))
        new = io.StringIO(b"".join(layout.widened(old)).decode(), newline="")
        padded = [[*map(layout.cell, row), *[""] * (4 - len(row))] for row in rows]
        assert list(csv.reader(new, delimiter=delimiter)) == [list("abcd"), *padded]


@pytest.mark.trio
class TestFiles:
    async def test_later_fields_add_columns_and_keep_the_files_mode(self, path, frontier):
        path.touch(0o600)
        await frontier.run(CsvStore(path), [{"a": 1}], [{"=b": 2, "a": 3}], [{"c": [4]}])
        assert path.read_bytes() == b"a,'=b,c\r\n1,,\r\n3,2,\r\n,,[4]\r\n"
        assert path.stat().st_mode & 0o777 == 0o600

    async def test_a_huge_cell_does_not_stop_a_column_being_added(self, path, frontier):
        await frontier.run(CsvStore(path), [{"a": "x\n" * 100_000}], [{"b": 1}])
        assert path.read_bytes() == b'a,b\r\n"' + b"x\n" * 100_000 + b'",\r\n,1\r\n'

    @pytest.mark.parametrize("name", ["=a", "'=a", "a;=b", "a;b", "a\nb", "a,b", " a"])
    async def test_an_odd_name_finds_its_column_again(self, path, tmp_path, name):
        for value in "12":
            await Frontier(tmp_path).run(CsvStore(path), [{name: value}])
        assert read_csv(path) == [{Layout().cell(name): value} for value in "12"]

    async def test_a_guarded_name_and_one_with_an_apostrophe_are_two_columns(self, path, frontier):
        await frontier.run(CsvStore(path), [{"=a": 1, "'=a": 2}])
        assert path.read_bytes() == b"'=a,''=a\r\n1,2\r\n"

    async def test_columns_that_an_earlier_release_named_are_found(self, path, frontier):
        path.write_bytes(b'"\'=a","b;=c"\r\n\'=1,x;=2\r\n')  # as 1.1.0 wrote it
        await frontier.run(CsvStore(path), [{"=a": 3, "b;=c": 4}])
        assert path.read_bytes() == b'"\'=a","b;=c"\r\n\'=1,x;=2\r\n3,4\r\n'

    async def test_a_byte_order_mark_is_written_once(self, path, frontier, caplog):
        await frontier.run(CsvStore(path, bom=True), [{"é": 1}], [{"b": 2}])
        await frontier.run(CsvStore(path, bom=True), [{"é": 3}])
        assert path.read_bytes() == "é,b\r\n1,\r\n,2\r\n3,\r\n".encode("utf-8-sig")
        assert "byte order mark" not in caplog.text

    async def test_a_file_begun_without_a_mark_says_so(self, path, frontier, caplog):
        await frontier.run(CsvStore(path), [{"a": 1}])
        await frontier.run(CsvStore(path, bom=True), [{"a": 2}])
        assert path.read_bytes() == b"a\r\n1\r\n2\r\n"
        assert "without a byte order mark" in caplog.text

    @pytest.mark.parametrize("item", [{"a": "x;y"}, {"a": "x", "": "y"}, {"a": ""}])
    async def test_its_own_file_is_never_taken_for_one_with_a_title(self, path, frontier, item):
        for _ in range(2):
            await frontier.run(CsvStore(path), [item])
        assert read_csv(path) == [item, item]

    async def test_a_crawl_with_no_state_adds_its_last_columns_on_close(self, path, tmp_path):
        frontier = Frontier(tmp_path, durable=False)
        async with frontier.running(CsvStore(path)) as store:
            await write_page(store, "a", [{"a": 1}])
            await frontier.checkpoint(store)
            await write_page(store, "b", [{"b": 2}])
        assert path.read_bytes() == b"a,b\r\n1,\r\n,2\r\n"
        assert list(tmp_path.iterdir()) == [path]

    async def test_a_rename_is_not_redone_over_a_file_that_was_edited(self, path, frontier):
        await frontier.run(CsvStore(path), [{"a": 1}])
        async with frontier.running(CsvStore(path)) as store:
            await write_page(store, "b", [{"b": 2}])
            frontier.commit(await store.checkpoint())
        path.write_bytes(b"a\r\nmy own edit\r\n")
        with pytest.raises(OutputError, match="has changed"):
            await frontier.run(CsvStore(path))

    @pytest.mark.parametrize(
        ("saved", "expected"),
        [
            (b"\xef\xbb\xbfa,b\r\n1,2\r\n", b"\xef\xbb\xbfa,b,c\r\n1,2,\r\n3,4,\r\n,,5\r\n"),
            (b"b;a\r\n1,5;2\r\n", b"b;a;c\r\n1,5;2;\r\n4;3;\r\n;;5\r\n"),
            (b"a\tb\n1\t2", b"a\tb\tc\n1\t2\t\n3\t4\t\n\t\t5\n"),
            (b'\n"a","b"\n\n5" disk,2\n', b'a,b,c\n\n5" disk,2,\n3,4,\n,,5\n'),
            (b"a, b\n", b"a, b,c\n3,4,\n,,5\n"),
            (b"\xef\xbb\xbf\r\n", b"\xef\xbb\xbfa,b,c\r\n3,4,\r\n,,5\r\n"),
        ],
    )
    async def test_a_file_that_a_person_saved_keeps_its_ways(self, path, frontier, saved, expected):
        path.write_bytes(saved)
        await frontier.run(CsvStore(path), [{"a": 3, "b": 4}], [{"c": 5}])
        assert path.read_bytes() == expected

    @pytest.mark.parametrize(
        ("saved", "cause"),
        [
            ("a,b\r\n".encode("utf-16"), "not in UTF-8"),
            ("a,b\r\né,2\r\n".encode("cp1252"), "not in UTF-8"),
            (b"a,b\r1,2\r", "bare CR"),
            (b"My books\r\na,b\r\n1,2\r\n", "does not name all of its columns"),
            (b"My books\r\na;b\r\n1;2\r\n", "does not name all of its columns"),
            (b"My books,\r\na,b\r\n", "does not name all of its columns"),
            (b"sep=;\r\na;b\r\n", "does not name all of its columns"),
        ],
    )
    async def test_a_file_that_cannot_be_added_to_says_why(self, path, frontier, saved, cause):
        path.write_bytes(saved)
        with pytest.raises(OutputError, match=cause):
            await frontier.run(CsvStore(path), [{"a": 3}])
        assert path.read_bytes() == saved
