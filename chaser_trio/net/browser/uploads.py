"""Files that `interact` chooses, and the bodies of a page's requests.

Where a form holds a file on disk, DevTools leaves a gap in the body. It does read a file that a
script has made, so each chosen file is wrapped in such a one. A body with a gap is never sent.
"""

from base64 import b64decode
from collections.abc import Mapping, Sequence

from playwright.async_api import Page

from chaser_trio.policy.faults import Fault, FetchError

_WRAP_FILES = """{
    const wrapped = value => value instanceof File && !value.webkitRelativePath
        ? new File([value], value.name, {type: value.type, lastModified: value.lastModified})
        : value
    addEventListener('input', event => {
        const [input] = event.composedPath()
        if (!input.files || input.webkitdirectory) return
        const transfer = new DataTransfer()
        for (const file of input.files) transfer.items.add(wrapped(file))
        input.files = transfer.files
    }, true)
    for (const name of ['append', 'set']) {  // for an input that is in no document
        const original = FormData.prototype[name]
        FormData.prototype[name] = function (...values) {
            return original.apply(this, values.map(wrapped))
        }
    }
}"""


class UnreadableBody(FetchError):
    """The page would send something that cannot be read from it."""

    def __init__(self, url: str) -> None:
        super().__init__(
            Fault.INTERACT,
            f"a file for {url} cannot be read from the page, so nothing was sent; "
            "give set_input_files its name, mimeType and buffer",
        )


async def allow_uploads(page: Page) -> None:
    """Make chosen files readable, in each document that the page loads from here on."""
    await page.add_init_script(_WRAP_FILES)


def body_of(url: str, pieces: Sequence[Mapping[str, str]]) -> bytes:
    """A request's body, from DevTools' `postDataEntries`. Raises `UnreadableBody`."""
    if any("bytes" not in piece for piece in pieces):
        raise UnreadableBody(url)
    return b"".join(b64decode(piece["bytes"]) for piece in pieces)
