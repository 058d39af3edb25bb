"""`chaser crawl --extract` on django-oscar, whose pages have no markup for machines."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import openpyxl
import pyarrow.parquet
import pytest

from tests.support.cli import chaser
from tests.support.oscar import EMAIL, PASSWORD, WARES, oscar

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("oscar")


@pytest.fixture(scope="module")
def shop(folder):
    with oscar(folder) as url:
        yield url


def crawl(*arguments, **options):
    result = chaser("crawl", *arguments, **options)
    assert result.status == 0, result.err
    return result


def test_one_command_gives_every_product_with_its_types(shop, tmp_path):
    outputs = ["-o", "all.parquet", "-o", "all.xlsx", "-o", "all.db"]
    result = crawl(shop, "--extract", "products", *outputs, cwd=tmp_path)
    rows = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pylist()
    assert sorted(
        (r["name"], r["price"], r["currency"], r["in_stock"], r["sku"]) for r in rows
    ) == (sorted((w.name, w.price, "GBP", w.stock > 0, w.upc) for w in WARES))
    assert len({row["image"] for row in rows if row["image"].startswith(f"{shop}/media/")}) == 7
    assert all(row["url"].split("/")[5] == "" for row in rows)  # and not a page of its reviews
    assert "selector" not in result.err
    prices = sorted(float(ware.price) for ware in WARES)
    sheet = openpyxl.load_workbook(tmp_path / "all.xlsx").active
    assert sorted(cell.value for cell in sheet["C"][1:]) == prices
    with closing(sqlite3.connect(tmp_path / "all.db")) as db:
        assert [row[0] for row in db.execute("SELECT price FROM items ORDER BY 1")] == prices


def test_another_gives_every_entry_of_the_paged_list(shop, tmp_path):
    crawl(f"{shop}/catalogue/", "--extract", "records", "-o", tmp_path / "list.parquet")
    rows = pyarrow.parquet.read_table(tmp_path / "list.parquet").to_pylist()
    assert sorted((row["title"], row["price"], row["currency"]) for row in rows) == sorted(
        (ware.name, ware.price, "GBP") for ware in WARES
    )


def test_passes_tell_a_new_price_behind_a_login_with_files_and_processes(shop, folder, tmp_path):
    def set_price(price):
        with closing(sqlite3.connect(folder / "db")) as db, db:
            db.execute("UPDATE partner_stockrecord SET price = ? WHERE partner_sku = '0'", [price])

    def run_pass(number):
        login = ["--login", f"{shop}/accounts/login/", "--login-field", f"login-username={EMAIL}"]
        login += ["--login-field", f"login-password={PASSWORD}"]
        passes = ["--state", "s", "--recrawl", "--changes", "url", "-o", "{pass}.parquet"]
        flags = [
            "--download",
            "#product_gallery img",
            "--processes",
            "2",
            "--allow",
            r"/catalogue/([^/]*/|\?page=\d)?$",
        ]
        crawl(shop, "--extract", "products", *login, *passes, *flags, cwd=tmp_path)
        return pyarrow.parquet.read_table(tmp_path / f"{number}.parquet").to_pylist()

    first = run_pass(1)
    assert sorted(row["name"] for row in first) == sorted(ware.name for ware in WARES)
    assert all(len(row["files"]) == 1 and row["files"][0] for row in first)
    set_price("8.49")
    try:
        [row] = run_pass(2)
    finally:
        set_price(str(WARES[0].price))
    assert (row["name"], row["price"], row["_change"]) == ("Oak Cask", Decimal("8.49"), "changed")
