import pytest

from chaser_trio.passes.notices import is_notice
from tests.trappers.crawling import article

LONG = f"# Oak\n\n{article(1, 30)}\n\n## Use\n\n{article(2, 300)}"


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (LONG, "# Oak\n\nSivu ei ole nyt käytössä."),
        (LONG, "# Oak"),
        ("# Oak\n\nFor casks.", "# Oak\n\nThis page is down for maintenance."),
        ("樫は樽や家具に使われる、とても硬くて丈夫な木材として知られています。", "準備中です。"),
    ],
)
def test_a_short_text_in_the_place_of_a_pages_own_is_a_notice(before, now):
    assert is_notice(before, now)


@pytest.mark.parametrize(
    ("before", "now"),
    [
        (article(1, 2000), article(3, 500)),
        (LONG, LONG.partition("## Use")[0]),
        (article(1, 50), article(2, 50)),
        (article(1, 50), f"Maintenance is planned for Sunday.\n\n{article(1, 50)}"),
        ("# Maintenance\n\nOil it.", "# Maintenance\n\nWax the staves each spring."),
        ("Down for maintenance.", "Oak."),
    ],
)
def test_an_edit_is_none(before, now):
    assert not is_notice(before, now)
