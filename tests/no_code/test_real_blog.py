"""`chaser crawl --extract` on WordPress, under a classic theme and a block theme."""

import json
from datetime import UTC, datetime

import pyarrow.parquet
import pytest

from tests.support.cli import chaser
from tests.support.php import POSTS, wordpress

pytestmark = pytest.mark.slow

AUTHOR = "Zoë Cooper"
# With the post that WordPress comes with, the list's last page has one entry.
TITLES = sorted(["Hello world!", *(f"How to delete cask {n}" for n in range(POSTS))])
DATES = {title: datetime(2024, 3, day, 10, 30, tzinfo=UTC) for day, title in enumerate(TITLES, 4)}
SET_UP = f"""
require 'wp-load.php';
update_option('posts_per_page', 2);
wp_update_user(['ID' => 1, 'display_name' => "{AUTHOR}"]);
$dates = json_decode('{json.dumps({title: f"{at:%F %T}" for title, at in DATES.items()})}', true);
foreach (get_posts(['numberposts' => -1]) as $post) {{
    $date = $dates[$post->post_title];
    wp_update_post(['ID' => $post->ID, 'post_date' => $date, 'post_date_gmt' => $date]);
}}
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with wordpress(tmp_path_factory.mktemp("blog")) as app:
        app.run(SET_UP)
        yield app


@pytest.fixture(scope="module", params=["twentytwentyone", "twentytwentythree"])
def blog(app, request):
    app.run(f"require 'wp-load.php'; switch_theme('{request.param}');")
    assert f"stylesheet {request.param}" in app.contents()
    return app.url


def rows_of(url, kind, folder):
    result = chaser("crawl", url, "--extract", kind, "-o", folder / "rows.parquet")
    assert result.status == 0, result.err
    assert "ambiguous" not in result.err
    rows = pyarrow.parquet.read_table(folder / "rows.parquet").to_pylist()
    return sorted(rows, key=lambda row: row["title"])


def test_one_command_gives_every_post_and_no_archive_or_page(blog, tmp_path):
    rows = rows_of(blog, "articles", tmp_path)
    assert [(row["title"], row["authors"], row["published"]) for row in rows] == [
        (title, [AUTHOR], at) for title, at in DATES.items()
    ]


def test_another_gives_every_entry_of_the_paged_list(blog, tmp_path):
    rows = rows_of(blog, "records", tmp_path)
    assert [(row["title"], row["date"]) for row in rows] == list(DATES.items())
    assert rows[0]["url"] == f"{blog}/hello-world/"
