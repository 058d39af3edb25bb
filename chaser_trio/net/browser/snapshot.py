"""A page's HTML as it is shown: each open shadow root in its host, and each slot filled.

A host's children that no slot takes are not shown. They are kept, in a hidden element at its end.
"""

from playwright.async_api import JSHandle, Page

# It is given a map from elements to the HTML that stands for their contents.
WRITER = """replaced => {
    const composed = new Set()  // the elements whose own markup is not what is shown
    const mark = node => {
        for (; node && !composed.has(node); node = node.parentElement) composed.add(node)
    }
    const search = root => {
        for (const element of root.querySelectorAll('*')) {
            if (element.shadowRoot) { mark(element); search(element.shadowRoot) }
            else if (root !== document && element instanceof HTMLSlotElement) mark(element)
        }
    }
    search(document)
    for (const element of replaced.keys()) mark(element)

    const inert = document.implementation.createHTMLDocument()  // where a copy runs no code
    const all = nodes => Array.from(nodes, write).join('')
    const write = node => {
        if (node.nodeType === Node.TEXT_NODE) {
            return node.data.replaceAll('&', '&amp;').replaceAll('<', '&lt;')
        }
        if (node.nodeType !== Node.ELEMENT_NODE) return new XMLSerializer().serializeToString(node)
        if (!composed.has(node)) return node.outerHTML
        if (node instanceof HTMLSlotElement) {
            const assigned = node.assignedNodes()
            return all(assigned.length ? assigned : node.childNodes)
        }
        const tags = inert.importNode(node).outerHTML, end = tags.lastIndexOf('</')
        return tags.slice(0, end) + contents(node) + tags.slice(end)
    }
    const contents = element => {
        if (replaced.has(element)) return replaced.get(element)
        if (!element.shadowRoot) return all(element.childNodes)
        const unshown = all([...element.childNodes].filter(child => !child.assignedSlot)).trim()
        return all(element.shadowRoot.childNodes) + (unshown && `<slot hidden>${unshown}</slot>`)
    }
    return {write, page: () => composed.size ? all(document.childNodes) : null}
}"""
_FLAT_HTML = f"memory => ({WRITER})(memory?.contents() ?? new Map()).page()"


async def html_of(page: Page, memory: JSHandle | None = None) -> str:
    """The whole document, with the rows that a `row_memory` has kept."""
    flat: str | None = await page.evaluate(_FLAT_HTML, memory)
    return flat or await page.content()
