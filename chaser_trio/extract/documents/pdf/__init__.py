"""A PDF as HTML, from two libraries.

PDFium gives the words, with their places and fonts (`runs.py`): it reads nearly every file, and
keeps each character and space. pdf-inspector finds the tables (`tables.py`). Its own text is not
used, since it glues words together, mixes columns and refuses some pages. `margins.py` drops
running headers, `order.py` puts columns in order, and `blocks.py` makes headings, paragraphs, lists
and listings.
"""
