"""Cookie bytes that are not UTF-8, which DevTools cannot carry.

The crawl holds each as a lone surrogate. Inside the browser it is a private-use character, the one
that the Encoding Standard's x-user-defined gives that byte, so it comes out as it went in.
"""

from chaser_trio.policy.set_cookie import as_sent

_INTO_BROWSER = {0xDC00 + byte: 0xF700 + byte for byte in range(0x80, 0x100)}
_OUT_OF_BROWSER = {inside: outside for outside, inside in _INTO_BROWSER.items()}


def into_browser(text: str) -> str:
    """A cookie's name or value, as the browser is given it."""
    return text.translate(_INTO_BROWSER)


def out_of_browser(text: str) -> str:
    """The reverse of `into_browser`."""
    return text.translate(_OUT_OF_BROWSER)


def set_cookie_into_browser(received: str) -> str:
    """A `Set-Cookie` value, in which each character stands for one byte."""
    return into_browser(as_sent(received)).encode().decode("latin-1")
