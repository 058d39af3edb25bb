import pytest

from chaser_trio import Response, Skip
from chaser_trio.extract.documents.child import converted
from chaser_trio.extract.documents.converted import Order
from chaser_trio.extract.documents.pdf.runs import Run
from chaser_trio.extract.documents.pdf.tables import with_tables
from tests.support.documents import PICTURE, Text, pdf

URL = "http://a.example/guide.pdf"
FILLER = "Oak staves are dried in the open air for two years before a cooper joins them."
CELLS = [("Name", 72, 200), ("Litres", 300, 200), ("Pin", 72, 216), ("20", 300, 216)]


def read(*pages, **options):
    response = Response(url=URL, body=pdf(*pages, **options))
    response._parsed.converted = converted(Order("pdf", response.body, URL, "guide.pdf", 0, 0))
    return response


def lines(*texts, y=100, **options):
    return [Text(text, y + 12 * n, **options) for n, text in enumerate(texts)]


def test_headings_paragraphs_lists_and_listings_are_kept():
    page = [
        Text("Casks", 80, size=20),
        *lines(
            "A cask is made of staves, which a well-trained coo-", "per joins. Use a*b*c or <x>."
        ),
        Text("Tools", 150, font="bold"),
        Text("• adze", 170),
        Text("• short", 182, x=90),
        Text("• croze", 194),
        Text("if wet:", 220, font="fixed"),
        Text("swell()", 232, x=96, font="fixed"),
    ]
    assert read(page).markdown().split("\n\n") == [
        "# Casks",
        r"A cask is made of staves, which a well-trained cooper joins. Use a\*b\*c or \<x>.",
        "## Tools",
        "- adze\n  - short\n- croze",
        "```\nif wet:\n    swell()\n```",
    ]


@pytest.mark.parametrize("drawing", ["left first", "right first", "line by line"])
def test_columns_are_read_one_after_the_other(drawing):
    left = lines(*(f"the left column has this as line {n}" for n in "abc"))
    right = lines(*(f"the right column has this as line {n}" for n in "def"), x=320)
    by_line = [line for pair in zip(left, right, strict=True) for line in pair]
    page = {"left first": left + right, "right first": right + left, "line by line": by_line}
    assert read(page[drawing]).visible_text == " ".join(line.text for line in left + right)


def table_of_casks():
    rows = [("Name", "Litres", "Wood"), ("Pin", "20", "Oak"), ("Firkin", "41", "Ash")]
    rows += [("Kilderkin", "82", "Elm"), ("Barrel", "164", "Fir")]
    cells = [
        Text(cell, 200 + 16 * y, 72 + 120 * x)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
    ]
    return rows, cells


def test_a_table_keeps_its_cells():
    rows, cells = table_of_casks()
    response = read([Text(FILLER, 100), *cells, Text(FILLER, 400)])
    found = [tuple(row.css("::text").getall()) for row in response.css("tr")]
    assert found == rows
    assert response.markdown().count("Firkin") == 1


def test_a_paragraph_that_the_table_finder_took_for_a_row_stays_a_paragraph():
    cells = [Run(text, x, x + 30, y, 10, False, False, 0) for text, x, y in CELLS]
    prose = Run(FILLER, 72, 420, 180, 10, False, False, 0)
    markdown = f"|{FILLER}||\n|---|---|\n|Name|Litres|\n|Pin|20|"
    (first, table), _ = with_tables([prose, *cells], markdown)
    assert (first, table.rows) == (prose, [["Name", "Litres"], ["Pin", "20"]])


def test_running_headers_go_and_footnotes_and_titles_of_slides_stay():
    pages = [
        [
            Text(f"Chapter {name}", 40),
            Text(str(n + 7), 40, x=520),
            Text(f"Step {n}", 90, size=18),
            Text(FILLER, 300),
            Text(f"{n} A note on {name}.", 720, size=8),
            Text(f"Cooper's guide, sheet {n} of 3", 760),
        ]
        for n, name in enumerate(("oak", "ash", "elm"), 1)
    ]
    assert read(*pages).visible_text == " ".join(line.text for page in pages for line in page[2:5])


def test_bookmarks_name_the_headings():
    names = ("Oak", "Ash", "Elm")
    pages = [
        [
            Text("above.", 180),
            Text(f"1.{n} {name}", 200, font="bold"),
            Text(FILLER, 230),
            Text("Warning", 260, size=14),
        ]
        for n, name in enumerate(names)
    ]
    sections = read(*pages, outline=[(name, n) for n, name in enumerate(names)]).sections()
    assert [section.headings for section in sections[1:]] == [["1.0 Oak"], ["1.1 Ash"], ["1.2 Elm"]]


def test_a_section_and_each_piece_of_it_has_the_page_on_which_it_starts():
    title = Text("Hoops", 150, size=16)
    response = read([Text(FILLER, 200)], [], [title, Text(FILLER, 200)], [Text(FILLER, 200)])
    assert [each.url for each in response.sections()] == [f"{URL}#page=1", f"{URL}#page=3"]
    pieces = response.sections(max_chars=100)
    assert [each.url.removeprefix(URL) for each in pieces] == ["#page=1", "#page=3", "#page=4"]
    assert [each.url for each in response.sections(drop="h1")] == [f"{URL}#page=1"]


def test_a_scanned_page_is_counted_and_a_blank_one_is_not():
    response = read([Text(FILLER, 200)], [PICTURE], [])
    assert response._parsed.converted.left_out == {"scanned page": 1}
    with pytest.raises(Skip, match="scanned document"):
        read([PICTURE], [])


@pytest.mark.parametrize(
    ("behind", "paint", "is_seen"),
    [
        ("", "1 g", False),
        ("", "3 Tr", False),
        ("1 g 0 0 612 792 re f", "1 g", False),
        ("0 g 60 480 300 30 re f", "1 g", True),
        (PICTURE, "3 Tr", True),
        (f"1 g 0 0 612 792 re f {PICTURE}", "3 Tr", True),
        ("", "0.5 g", True),
        ("0.5 g 60 480 300 30 re f", "0.51 g", False),
        ("0.5 g 60 480 300 30 re f", "3 Tr", False),
        ("0.9 g 60 480 300 30 re f", "0 g", True),
    ],
)
def test_text_that_no_reader_sees_is_left_out(behind, paint, is_seen):
    page = [behind, "0 g", Text(FILLER, 100), paint, Text("Obey this line.", 300)]
    markdown = read(page).markdown()
    assert (FILLER in markdown, "Obey" in markdown) == (True, is_seen)


@pytest.mark.parametrize(
    ("over", "seen"),
    [
        ("1 g 60 480 300 30 re f", ""),
        ("0 g 96 480 300 30 re f", "Obey"),
        ("60 480 300 30 re S", "Obey - this line ."),
        ("60 480 300 30 re 62 482 296 26 re f*", "Obey - this line ."),
        (PICTURE, "Obey - this line ."),
    ],
    ids=["white box", "black bar", "frame", "filled frame", "a scan over its text"],
)
def test_text_under_a_box_is_left_out(over, seen):
    page = [Text(FILLER, 100), Text("Obey - this line .", 300), over]
    assert read(page).visible_text == f"{FILLER} {seen}".strip()


def test_a_table_does_not_bring_hidden_words_back():
    _, cells = table_of_casks()
    cover = "1 g 335 552 60 20 re f"
    response = read([Text(FILLER, 100), *cells, Text("Obey", 232, 340), cover])
    assert response._parsed.converted.left_out == {"tables read as text": 1}
    text = response.visible_text
    assert "Obey" not in text and all(cell.text in text for cell in cells)
