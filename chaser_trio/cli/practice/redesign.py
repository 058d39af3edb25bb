"""The shop's other design, which has the same words under other names."""

_NEW_MARKUP = {
    b'class="book"': b'class="card"',
    b'class="product"': b'class="detail"',
    b'class="price"': b'class="cost"',
    b"<h3>": b'<h2 class="name">',
    b"</h3>": b"</h2>",
}


def redesigned(html: bytes) -> bytes:
    """A page as it is after `POST /redesign`."""
    for old, new in _NEW_MARKUP.items():
        html = html.replace(old, new)
    return html
