import pytest

from chaser_trio import ChaserError, Template
from chaser_trio.extract.templates.learning import learn
from chaser_trio.testing import FakeResponse

BOOKS = [("Dune", "6.75"), ("Emma", "7.50"), ("Kim", "8.25"), ("Ulysses", "6.75")]
PRODUCT = """<title>Dune</title><nav><ul><li><a href=/>Home</a><li><a href=/dune>Dune</a></ul></nav>
<aside><div class=card><b class=name>Emma</b><p class=price>£1,299.00</p></div></aside>
<div class="product mt-4"><h1>Dune</h1><p class=price>£1,299.00</p>
<img class=cover src=/covers/dune.jpg><a class=author href="../people/frank">Written by Frank H</a>
<div class=blurb>It’s a desert planet, and everyone wants what is in its sand.</div>
<ul class=facts><li><b>Pages:</b> 412<li><b>Binding:</b> cloth</ul>
<table><tr><th>Type<td>Book<tr><th>UPC<td>a897fe39<tr><th>Stock<td>22</table></div>"""


def page(html):
    return FakeResponse("https://shop.example/books/dune", html=html)


def shelf(card, around="{}"):
    cards = [card.format(title=t, price=p, n=n) for n, (t, p) in enumerate(BOOKS)]
    return page(around.format("".join(cards)))


@pytest.mark.parametrize(
    ("value", "query"),
    [
        ("  dUNE ", "h1"),
        ("A897FE39", 'th:contains("UPC") + td'),
        ("it's a desert", ".blurb"),
        ("Frank H", ".author"),
        ("cloth", 'li:contains("Binding")::text'),
        (1299, ".product .price"),
    ],
)
def test_a_loosely_typed_value_gets_a_steady_selector(value, query):
    assert Template.learn(page(PRODUCT), {"it": value}) == Template({"it": query})


@pytest.mark.parametrize("address", ["https://shop.example/people/frank", "/covers/dune.jpg"])
def test_an_address_finds_its_link_or_image(address):
    response = page(PRODUCT)
    [row] = Template.learn(response, {"it": address}).rows(response)
    assert row["it"] == response.urljoin(address)


@pytest.mark.parametrize(
    ("card", "around"),
    [
        ("<article class=book><h3><a>{title}</a></h3><p class=price>£{price}</p></article>", "{}"),
        ("<tr><td>{title}<td>£{price}", "<table><tr><th>A<th>B{}"),
        ("<li><span>{title}</span> <span>£{price}</span>", "<ul><li>Home<li>Help</ul><ol>{}</ol>"),
        (
            "<div class=row><div class='post post-{n}'><h2>{title}</h2><i>£{price}</i></div></div>",
            "{}",
        ),
        ("<div class=css-1x7fz><p class=css-9a8b7>{title}<p class=css-3k2j1>£{price}</div>", "{}"),
        ("<tr class=row-{n}><td>{title}<td>£{price}", "<table>{}"),
        ("<div class=b><h1>{title}</h1><dl><dt>Price<dd>£{price}</dl></div>", "{}"),
    ],
)
def test_one_entry_gives_the_whole_list(card, around):
    response = shelf(card, around)
    rows = Template.learn(response, {"title": "Emma", "price": "7.5"}).rows(response)
    assert rows == [{"title": title, "price": f"£{price}"} for title, price in BOOKS]


def test_generated_classes_and_looks_give_way_to_names():
    response = shelf(
        "<div class='css-1x7fz p-4 Card_root__a1B2c'><p class='mt-2 Card_name__omDuT'>{title}</p>"
        "<p class='sc-bdVaJa text-lg' data-testid=amount>{price}</p></div>",
        "<div>Top</div>{}",
    )
    assert Template.learn(response, {"title": "Emma", "price": "7.50"}) == Template(
        {"title": '[class*="Card_name__"]', "price": "[data-testid=amount]"},
        each='[class*="Card_root__"]',
    )


def test_a_value_in_several_places_is_chosen_by_the_others_and_that_is_said():
    lesson = learn(page(PRODUCT), {"title": "Dune", "price": "1299"})
    assert (lesson.each, lesson.fields) == (None, {"title": "h1", "price": ".product .price"})
    assert (
        "the price '1299' stands in 2 places; took the nearest to the other values" in lesson.notes
    )


@pytest.mark.parametrize("typed", [["salt"], ["salt", "oil"], ["salt", "oil", "rice"]])
def test_some_of_a_list_gives_all_of_it(typed):
    response = page(
        "<ul><li>Home</ul><div class=needs><ul><li>salt<li>oil</ul><h3>Then</h3><ul><li>rice</ul>"
        "</div><ol><li>Boil.</ol>"
    )
    rows = Template.learn(response, {"needs[]": typed}).rows(response)
    assert rows == [{"needs": ["salt", "oil", "rice"]}]


def ul(*entries):
    return "<ul>" + "".join(f"<li>{each}" for each in entries) + "</ul>"


TOOLS = ["saw", "glue", "nails", "clamp"]
PROSE = "<p>" + "Much is said here. " * 100 + "</p>"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param(
            f"<h2>Why</h2>{ul('fun')}<h2>🛒 You need</h2>{ul(*TOOLS)}<h2>Tips</h2>{ul('go')}",
            f"<h2>You need</h2>{ul('awl')}<h3>Also</h3>{ul('wax')}<h2>Why</h2>{ul('fun')}",
            id="a section that moves and gets groups",
        ),
        pytest.param(
            f"{ul('Home')}<h2>Tools for 2 shelves</h2>{ul(*TOOLS)}",
            f"{ul('Home')}<h3>Tools for a belt</h3><p>Few.</p>{ul('awl', 'wax')}",
            id="a heading with other words and another rank",
        ),
        pytest.param(
            f"<div class=post>{PROSE}<div class=box-of-odds-and-ends>{ul(*TOOLS)}</div></div>"
            + ul("Home"),
            f"<div class=post>{ul('fun')}"
            f"<div class=box-of-odds-and-ends>{ul('awl')}{ul('wax')}</div></div>",
            id="a wide container that gets another list",
        ),
        pytest.param(
            f"{ul('Home')}<p>Tools:</p>{ul(*TOOLS)}",
            f"{ul('Home')}<p>Tools:</p>{ul('awl')}<p>Also:</p>{ul('wax')}",
            id="a label that gets a second group",
        ),
    ],
)
def test_a_list_is_read_whole_on_another_page(first, second):
    template = Template.learn(page(first), {"tools[]": TOOLS})
    assert template.rows(page(second)) == [{"tools": ["awl", "wax"]}]


def test_a_name_counts_with_another_ending():
    response = page(f"{ul('Home')}<ul class='cols liste-catégories'><li>sea<li>sky</ul>")
    template = Template.learn(response, {"category[]": ["sea", "sky"]})
    assert template == Template({"category[]": ".liste-catégories li"})


def test_the_title_in_a_lists_own_card_wins_over_the_posts():
    card = f"<div class=card><h2 class=card-title>Shelf</h2>{ul(*TOOLS)}</div>"
    response = page("<h1>Shelf</h1>" + "<p>Well.</p>" * 25 + card)
    template = Template.learn(response, {"title": "Shelf", "tools[]": TOOLS})
    assert template.fields["title"] == ".card-title"


def test_a_headline_may_be_marked_by_its_role():
    response = page("<p class=ad>Dune</p><p class=headline role=heading aria-level=1>Dune</p>")
    assert Template.learn(response, {"it": "Dune"}) == Template({"it": ".headline"})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"title": "Dunne"}, "cannot find the title 'Dunne' .* did you mean 'Dune'"),
        ({"price": "299"}, "cannot find the price '299'"),
        ({"price": "$1299"}, "cannot find the price"),
        ({"title": " "}, "needs a value"),
        ({"tags": ["Book", "22"]}, r"name it 'tags\[\]'"),
        ({"tags[]": ["22", "Book"]}, "in that order"),
        ({}, "nothing to learn"),
    ],
)
def test_what_cannot_be_learnt_is_named(values, message):
    with pytest.raises(ChaserError, match=message):
        Template.learn(page(PRODUCT), values)


def test_odd_markup_gives_a_valid_selector():
    response = page(
        """<o:p class="a:b 1x" id="x y"><x-y>no</x-y><x-y>yes</x-y></o:p>
        <dl><dt>Say "hi" \\<dd>one<dt>Else<dd>two</dl>"""
    )
    values = {"a": "yes", "b": "one"}
    assert Template.learn(response, values).rows(response) == [values]


def test_a_post_that_is_featured_above_the_list_is_learnt_with_it():
    post = "<article{}><h2><a href=/{title}>{title}</a></h2><p>A tale of the sea.</p></article>"
    rest = "".join("<li>" + post.format(" class=hentry", title=title) for title, _ in BOOKS[1:])
    response = page(f"<aside id=featured>{post.format('', title='Dune')}</aside><ol>{rest}</ol>")
    rows = Template.learn(response, {"title": "Emma"}).rows(response)
    assert rows == [{"title": title} for title, _ in BOOKS]


@pytest.mark.parametrize("classes", ["tags", "tag-list"])
def test_a_list_that_is_learnt_from_its_only_value_gives_each_value_elsewhere(classes):
    def post(*tags):
        links = "".join(f"<a href=/t/{tag}>{tag}</a>" for tag in tags)
        return page(f"<h1>Dune</h1><a href=/>Home</a><p class={classes}>{links}</p>")

    template = Template.learn(post("sand"), {"title": "Dune", "tags[]": "sand"})
    assert template.rows(post("sand", "spice"))[0]["tags"] == ["sand", "spice"]


def test_a_position_is_counted_in_its_own_part_of_an_entry():
    def issues(labels):
        return shelf(
            "<div class=item><div class=flex-head><a class=title href=/{n}>{title}</a>"
            f"<span>{labels}</span></div>"
            "<div class=flex-body><a href=/{n}>#{n}</a> by <a href=/u/{n}>ann{n}</a></div></div>"
        )

    template = Template.learn(issues(""), {"title": "Dune", "author": "ann0"})
    assert template.rows(issues("<a>bug</a><a>urgent</a>"))[0]["author"] == "ann0"
