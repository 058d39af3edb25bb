"""A generated bookshop: pages of about 21 KB with 71 links each, the same bytes on every machine.

Every link leads to a page of the site, and every page can be reached from `/index.html`.
"""

import random
from pathlib import Path

from xxhash import xxh3_64_hexdigest

WORK = Path(__file__).parent / ".work"

_MENU, _CARDS, _FOOTER = 20, 18, 10  # with two links a card, three crumbs and a pager: 71 links
_CHILDREN = 6  # the cards that together span the site; the others are drawn at random
_SHELVES = 50
_WORDS = """
    a about after again along among and another answer autumn before begin between book bridge by
    café candle carry chapter city cloud country dark daughter distant early edition evening every
    family field find first follow for forest from garden glass great harbour her history house in
    into island journey keep kitchen language last leave letter light little long machine map market
    memory morning mountain music naïve never night north of old on open paper people quiet railway
    reader remember river road salt school sea season secret shadow silver small song stone story
    stranger summer that the their through time to together town travel under valley village voice
    walk war water weather where while window winter with without woman world write year young
"""

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <meta name="description" content="{summary}">
  <title>{title} | The Corner Bookshop</title>
  <link rel="stylesheet" href="/static/site.css">
  <script type="application/ld+json">
    {{"@context": "https://schema.org", "@type": "Book", "name": "{title}", "sku": "{number}"}}
  </script>
</head>
<body class="product-page">
  <header class="site-header"><nav aria-label="Main"><ul class="menu">{menu}
  </ul></nav></header>
  <main id="content" class="container">
    <ol class="breadcrumb">{crumbs}
    </ol>
    <article class="product" data-sku="{number}">
      <h1>{title}</h1>
      <p class="price">£{price:.2f}</p>
      <section class="description">{paragraphs}
      </section>
      <table class="details">{rows}
      </table>
    </article>
    <section class="related"><h2>Readers also liked</h2>{cards}
    </section>
    <ul class="pager">{pager}
    </ul>
  </main>
  <footer class="site-footer"><ul class="footer-links">{footer}
  </ul><p>&copy; The Corner Bookshop</p></footer>
  <script src="/static/site.js" defer></script>
</body>
</html>
"""
_CARD = """
      <div class="card">
        <a class="cover" href="{href}"><img src="/covers/{number}.jpg" alt="" loading="lazy"></a>
        <h3 class="card-title">{title}</h3>
        <p class="blurb">{blurb}</p>
        <a class="reviews" href="{other}">Compare with <em>{other_title}</em></a>
      </div>"""


def bookshop(pages: int) -> Path:
    """The folder of a site of so many pages, which is written unless it is there already."""
    version = xxh3_64_hexdigest(Path(__file__).read_bytes())[:8]
    root = WORK / "sites" / f"bookshop-{pages}-{version}"
    robots = root / "robots.txt"  # written last, so that it marks a whole site
    if not robots.exists():
        for number in range(pages):
            file = root / path_of(number).lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(page(number, pages), encoding="utf-8")
        robots.write_text("User-agent: *\nDisallow: /basket/\nDisallow: /*?sort=\n")
    return root


def path_of(number: int) -> str:
    return f"/books/shelf-{number % _SHELVES}/book-{number}.html" if number else "/index.html"


def page(number: int, pages: int) -> str:
    """The HTML of one page of a site of so many."""
    draw, vocabulary = random.Random(number), _WORDS.split()

    def words(count: int) -> str:
        return " ".join(draw.choices(vocabulary, k=count)).capitalize()

    def relative(target: int) -> str:
        path = path_of(target % pages)
        return path.replace("/books/", "../") if number else path

    def entries(targets: range | list[int], fragment: str = "") -> str:
        return "".join(
            f'\n    <li><a href="{path_of(target % pages)}{fragment}">{words(2)}</a></li>'
            for target in targets
        )

    def card(target: int) -> str:
        return _CARD.format(
            href=relative(target),
            number=target,
            title=words(4),
            blurb=words(14),
            other=path_of(draw.randrange(pages)),
            other_title=words(2),
        )

    children = [number * _CHILDREN + n + 1 for n in range(_CHILDREN)]
    strangers = [draw.randrange(pages) for _ in range(_CARDS - _CHILDREN)]
    return _PAGE.format(
        number=number,
        title=words(5),
        summary=words(20),
        price=draw.uniform(3, 60),
        menu=entries(range(_MENU)),
        crumbs=entries([0, number % _SHELVES, number]),
        paragraphs="".join(
            f"\n        <p>{words(62)}, <em>{words(3)}</em> &amp; {words(60)}.</p>"
            for _ in range(12)
        ),
        rows="".join(
            f"\n        <tr><th>{words(1)}</th><td>{words(3)}</td></tr>" for _ in range(8)
        ),
        cards="".join(map(card, children + strangers)),
        pager=entries([number - 1, number + 1]),
        footer=entries(range(_MENU, _MENU + _FOOTER), "#content"),
    )
