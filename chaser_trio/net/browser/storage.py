"""A session's local storage goes into a page before its scripts run, and comes back afterwards.

As with cookies, a page gets only what is its own: the storage of its origin.
"""

import json
from contextlib import suppress

from playwright.async_api import Error

from chaser_trio import urls
from chaser_trio.net.browser.interception import PausedRequest
from chaser_trio.net.browser.rules import PageRules
from chaser_trio.net.browser.tabs import Tab
from chaser_trio.net.transport import LocalStorage

_EMPTY_PAGE = "/.chaser-storage"  # answered here, and never asked of the server
_REPLACE = """entries => {
    localStorage.clear()
    for (const [name, value] of JSON.parse(entries)) localStorage.setItem(name, value)
}"""


class StorageSync:
    """The local storage of one rendering."""

    def __init__(self, tab: Tab, rules: PageRules) -> None:
        self._tab, self._options = tab, rules.options
        self._origin = urls.origin_of(rules.request.url)

    async def copy_in(self) -> None:
        """Write the origin's storage. Only its own documents can, so an empty one is opened."""
        tab, entries = self._tab, self._options.local_storage.get(self._origin, {})
        if not (entries or (self._options.session and tab.is_used)):
            return
        tab.devtools.on("Fetch.requestPaused", self._answer_with_empty_page)
        try:
            await tab.page.goto(self._origin + _EMPTY_PAGE)
        finally:
            tab.devtools.remove_listener("Fetch.requestPaused", self._answer_with_empty_page)
        await tab.page.evaluate(_REPLACE, json.dumps(list(entries.items())))

    async def left(self) -> LocalStorage:
        """The origin's storage as the page left it. Empty with no session, or no access."""
        if not self._options.session:
            return {}
        which = {"securityOrigin": self._origin, "isLocalStorage": True}
        try:
            found = await self._tab.devtools.send(
                "DOMStorage.getDOMStorageItems", {"storageId": which}
            )
        except Error:
            await self._tab.page.context.cookies()  # raises if it is the browser that has died
            return {}
        return {self._origin: dict(found["entries"])}

    async def _answer_with_empty_page(self, paused: PausedRequest) -> None:
        answer = {
            "requestId": paused["requestId"],
            "responseCode": 200,
            "responseHeaders": [{"name": "Content-Type", "value": "text/html"}],
            "body": "",
        }
        with suppress(Error):  # a request for the icon may have been given up
            await self._tab.devtools.send("Fetch.fulfillRequest", answer)
