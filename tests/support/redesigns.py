"""Generated redesigns of a shop: renamed classes, new wrappers, moved blocks, and decoys."""

from chaser_trio import Template
from chaser_trio.extract.templates.mending import mends_for
from chaser_trio.testing import FakeResponse

OLD_FIELDS = {"title": ".title", "price": ".price", "author": ".author", "tags[]": ".tag"}

_WORDS = ["oak", "iron", "salt", "moon", "river", "glass", "wolf", "amber", "north", "ember"]
_CLASSES = ["box", "info", "meta", "line", "value", "lead", "note", "unit", "part", "cell", "bit"]


class Redesign:
    """One new design, for lists or for pages of one book. `gone` is a field that it lacks."""

    def __init__(self, random):
        self._random = random
        self.is_list = random.random() < 0.5
        self.gone = random.choice([None, None, "price", "author"])
        self.old = Template(OLD_FIELDS, each=random.choice([".book"] + [None] * (not self.is_list)))
        self._unused = random.sample(_CLASSES, len(_CLASSES))
        self._marks = {
            name: self._mark(name) for name in ("book", "title", "price", "author", "tag")
        }
        self._tags = {name: random.choice(["p", "div", "span", "h2"]) for name in self._marks}
        self._wrappers = {name: random.randrange(3) for name in self._marks}
        decoys = random.sample(["former", "neighbour", "shipping"], random.randrange(4))
        self._order = random.sample(
            parts := ["title", "price", "author", "tag", *decoys], len(parts)
        )
        self._has_bestsellers = random.random() < 0.5

    def books(self, count):
        choose, titles = self._random, self._random.sample(range(1000), count)
        return [
            {
                "title": " ".join(_WORDS[int(digit)] for digit in f"{title:03}").title(),
                "price": f"{choose.randrange(5, 60)}.{choose.choice(['00', '50', '99'])}",
                "author": f"{choose.choice(['Ann', 'Bob', 'Eve'])} {choose.choice(_WORDS).title()}",
                "tags": choose.sample(_WORDS, choose.randrange(1, 4)),
            }
            for title in titles
        ]

    def pages(self, books):
        """Each page, with its books."""
        size = 6 if self.is_list else 1
        cards = [self._card(book, books[n - 1]) for n, book in enumerate(books)]
        best = "".join(f"<li><a>{b['title']}</a> <b>{b['price']}</b>" for b in books[:3])
        top = f"<nav><a>Home</a></nav><aside><ul>{best * self._has_bestsellers}</ul></aside>"
        return [
            (
                FakeResponse(html=f"{top}<main>{''.join(cards[at : at + size])}"),
                books[at : at + size],
            )
            for at in range(0, len(books), size)
        ]

    def _mark(self, name):
        generated = f"css-{self._random.randrange(16**6):06x}"
        renamed = self._unused.pop()
        return self._random.choice([name, renamed, renamed, generated, f"mt-2 {renamed}"])

    def _part(self, name, *texts):
        tag, count = self._tags[name], self._wrappers[name]
        inner = "".join(f"<{tag} class='{self._marks[name]}'>{text}</{tag}> " for text in texts)
        return "<div>" * count + inner + "</div>" * count

    def _card(self, book, neighbour):
        parts = {name: self._part(name, book[name]) for name in ("title", "price", "author")}
        parts |= {
            "tag": self._part("tag", *book["tags"]),
            # Once the price is gone, this one is yesterday's.
            "former": f"<del>{book['price'] if self.gone == 'price' else '99.00'}</del>",
            "neighbour": f"<div class=also><a>{neighbour['title']}</a> <i>{neighbour['price']}</i>"
            f" <em>{neighbour['author']}</em></div>",
            "shipping": "<p class=shipping>5.00</p>",
        }
        inner = "".join(parts[name] for name in self._order if name != self.gone)
        return f"<section class='{self._marks['book']}'>{inner}</section>"


def outcome_of(design):
    """For each field: kept, mended, gone, missed or wrong. It is judged on other books."""
    known = design.books(18)
    today = [book | {"price": "1.25"} if n % 9 == 4 else book for n, book in enumerate(known)]
    size = 6 if design.is_list else 1
    examples = [
        (page, known[n * size : (n + 1) * size]) for n, (page, _) in enumerate(design.pages(today))
    ]
    mends = {mend.field: mend.selector for mend in mends_for(examples, design.old)}
    each = mends.pop(None, design.old.each)
    template, others = Template(OLD_FIELDS | mends, each=each), design.books(12)
    rows = [row for page, _ in design.pages(others) for row in template.rows(page)]
    outcomes = {}
    for field in OLD_FIELDS:
        name = field.removesuffix("[]")
        is_right = [row[name] for row in rows] == [book[name] for book in others]
        if field in mends:
            outcomes[name] = "mended" if is_right and name != design.gone else "wrong"
        else:
            outcomes[name] = "gone" if name == design.gone else "kept" if is_right else "missed"
    return outcomes
