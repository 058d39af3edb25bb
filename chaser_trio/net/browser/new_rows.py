"""Tells new rows of a list from whatever else scrolling brings: a button, a banner, a picture.

Rows are elements with one tag, class and width. A new one says something that the page did not say
before, and comes after those that it had.
"""

from playwright.async_api import JSHandle, Page

ELEMENTS = """
    const within = root => [...root.querySelectorAll('*')]
        .flatMap(it => it.shadowRoot ? [it, ...within(it.shadowRoot)] : it)
    const elements = within(document)
"""
_TEST = (
    f"""() => {{
    const all = () => {{ {ELEMENTS}; return elements }}
"""
    + r"""
    const textOf = it => it.textContent.trim() || it.matches('a') && it.getAttribute('href')
    const before = new Map(all().map(it => [it, textOf(it)])), said = new Set(before.values())
    const floats = it => it && (getComputedStyle(it).position === 'fixed' ? it
        : floats(it.parentElement))
    const kindOf = it => [it.tagName, it.className.replace(/\d/g, ''), it.offsetWidth].join()
    const hasGrown = rows => {
        const old = rows.filter(it => said.has(textOf(it)))
        if (new Set(old.map(textOf)).size < 2) return false
        const last = old.at(-1), added = rows.slice(rows.indexOf(last) + 1).filter(
            it => !before.get(it) && floats(it) === floats(last)
        )
        // One bare paragraph or box more is a notice, such as "That is all".
        const fewest = last.className || last.matches('li, tr, article') ? 1 : 2
        return new Set(added.map(textOf)).size >= fewest
    }
    return () => {
        const shown = all().filter(it => it.offsetWidth && textOf(it))
        return [...Map.groupBy(shown, kindOf).values()].some(hasGrown)
    }
}"""
)


async def new_rows_test(page: Page) -> JSHandle:
    """A function in the page, which says whether a list has gained rows since this call."""
    return await page.evaluate_handle(_TEST)
