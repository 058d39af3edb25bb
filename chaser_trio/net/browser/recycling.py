"""Remembers the rows that a list drops, or fills anew, as it scrolls. The page is left as it is.

A list is any element with several children. A row is known by its place in what scrolls, since its
element may be reused, and its text may be another row's too. Each look at a list overwrites the
rows that were known for the stretch that it now shows, and keeps those above and below.
"""

from playwright.async_api import JSHandle, Page

from chaser_trio.net.browser.snapshot import WRITER

FEWEST_ROWS = 3  # fewer make no list, and fewer that went from its end were a spinner
LAG_MILLISECONDS = 1500  # for which a list may leave its part of the screen blank

_MEMORY = (
    f"""() => {{
    const FEWEST_ROWS = {FEWEST_ROWS}, LAG = {LAG_MILLISECONDS}, writer = {WRITER}
"""
    + """
    const lists = new Map(), byPath = new Map(), changed = new Set()
    const parentOf = node => node.parentElement ?? node.getRootNode().host
    const lineOf = node => node ? [node, ...lineOf(parentOf(node))] : []
    const scrolledBy = element => lineOf(element).reduce((sum, it) => sum + it.scrollTop, 0)
    const indexes = new Map()  // among siblings, during one look
    const indexOf = it => {
        if (!indexes.has(it)) [...it.parentNode.children].forEach((each, n) => indexes.set(each, n))
        return indexes.get(it)
    }
    const pathOf = element => lineOf(element).map(it => it.tagName + indexOf(it)).join()

    const watch = root => {
        if (root instanceof ShadowRoot || root === document) observer.observe(root, {
            subtree: true, childList: true, characterData: true, attributeFilter: ['style', 'src']
        })
        for (const it of [root, ...root.querySelectorAll('*')]) {
            if (it instanceof Element) changed.add(it)
            if (it.shadowRoot) watch(it.shadowRoot)
        }
    }
    const take = records => records.forEach(({target, addedNodes}) => {
        lineOf(target).forEach(it => it instanceof Element && changed.add(it))
        addedNodes.forEach(it => it instanceof Element && watch(it))
    })
    const observer = new MutationObserver(take)
    watch(document)

    // Spacers have no content, and a sticky heading has no place.
    const isRow = it => it.getClientRects().length
        && (it.textContent.trim() || it.shadowRoot || it.matches('img, :has(img)'))
        && !/sticky|fixed/.test(getComputedStyle(it).position)
    const written = new WeakMap()
    const rowsOf = (element, write) => {
        const nodes = [...element.children].filter(isRow)
        const boxes = nodes.map(it => it.getBoundingClientRect())
        if (boxes.some(box => box.height > 2 * innerHeight)) return []  // parts of the page
        const scrolled = scrolledBy(element)
        return nodes.map((node, n) => {
            if (changed.has(node) || !written.has(node)) {
                const html = write(node)
                written.set(node, {html, text: html.replace(/<(?!img )[^>]*>/g, ' ')})
            }
            const {top, height, left} = boxes[n]
            return {...written.get(node), node, top: top + scrolled, height, left}
        }).sort((a, b) => Math.round(a.top - b.top) || a.left - b.left)
    }

    // Rows move when something above them grows or goes. One that is seen both times tells how far,
    // if its text is its own, and if the rows around it agree.
    const shiftOf = (list, known, rows) => {
        const [before, now] = [known, rows].map(all => Map.groupBy(all, it => it.text))
        const anchor = list.shown.find(
            ({text}) => before.get(text).length === 1 && now.get(text)?.length === 1
        )
        if (!anchor) return list.shift
        const shift = anchor.top - now.get(anchor.text)[0].top
        if (Math.abs(shift - list.shift) < 2) return list.shift
        const from = list.shown[0].top - 2, to = list.shown.at(-1).top + 2
        const met = rows.filter(it => it.top + shift > from && it.top + shift < to)
        return 2 * met.filter(it => before.has(it.text)).length > met.length ? shift : list.shift
    }
    const listOf = element => {
        if (lists.has(element)) return lists.get(element)
        const path = pathOf(element), earlier = byPath.get(path)  // it may have been made anew
        const list = earlier && !earlier.element.isConnected
            ? earlier : {above: [], shown: [], below: [], shift: 0, isAwaited: true}
        lists.delete(list.element)
        lists.set(list.element = element, list)
        byPath.set(path, list)
        return list
    }
    const middle = row => row.top + row.height / 2
    const look = () => {
        take(observer.takeRecords())
        const {write} = changed.size ? writer(new Map()) : {}
        for (const element of changed) {
            if (!element.isConnected) continue
            const fewest = lists.has(element) ? 1 : FEWEST_ROWS
            const rows = element.childElementCount < fewest ? [] : rowsOf(element, write)
            if (rows.length < fewest) continue
            const list = listOf(element), known = [...list.above, ...list.shown, ...list.below]
            list.shift = shiftOf(list, known, rows)
            rows.forEach(row => row.top += list.shift)
            const [first, last] = [rows[0], rows.at(-1)]
            list.above = known.filter(row => middle(row) < first.top)
            list.below = known.filter(row => middle(row) > last.top + last.height)
            list.shown = rows
        }
        changed.clear()
        indexes.clear()
    }

    // Whether room is kept for more rows, and is on the screen.
    const lags = (list, box, {top, screen, scrolled}) => {
        const {node: last, top: place} = list.shown.at(-1)
        if (Math.abs(place - list.shift - scrolled - top) > 3 * screen) return false  // at no cost
        const {bottom, height} = last.getBoundingClientRect()
        if (bottom >= top + screen - 2 || bottom < top - screen || !box.contains(last)) return false
        let end = bottom
        for (let it = list.element; it && it !== document.body; it = parentOf(it)) {
            const around = it.getBoundingClientRect()
            end = it === box ? around.top - it.scrollTop + it.scrollHeight : around.bottom
            if (it === box || it.parentNode.textContent.trim() !== it.textContent.trim()) break
        }
        return end > top && end - bottom > Math.max(2 * height, screen / 2)
    }
    const catchUp = async box => {
        const top = box === document.scrollingElement ? 0 : box.getBoundingClientRect().top
        const view = {top, screen: box.clientHeight, scrolled: scrolledBy(box)}
        for (const until = performance.now() + LAG; ; await new Promise(it => setTimeout(it, 25))) {
            look()
            const late = [...lists.values()].filter(it => it.isAwaited && lags(it, box, view))
            if (!late.length) return
            if (performance.now() > until) return late.forEach(it => it.isAwaited = false)
        }
    }

    const recycled = () => [...lists.values()].flatMap(({element, above, shown, below}) => {
        const rows = [...above, ...shown, ...below.length < FEWEST_ROWS ? [] : below]
        return element.isConnected && rows.length - shown.length > 1 ? [{element, rows}] : []
    })
    const htmlOf = ({element, rows}) => {
        const heads = [...element.children].filter(it => it.textContent.trim() && !isRow(it))
        return [...heads.map(it => it.outerHTML), ...rows.map(it => it.html)].join('')
    }
    const hasGap = ({rows}) => rows.slice(1).some(
        (row, n) => row.top - rows[n].top > rows[n].height + 2 * row.height + 100
    )
    return {
        catchUp,
        count: () => (look(), recycled().reduce((sum, it) => sum + it.rows.length, 0)),
        contents: () => (look(), new Map(recycled().map(it => [it.element, htmlOf(it)]))),
        hasGaps: () => recycled().some(hasGap),
    }
}"""
)


async def row_memory(page: Page) -> JSHandle:
    """An object in the page, which its own scripts cannot reach.

    Await its `catchUp(box)` after each move of a box. `count()` is the number of rows in the lists
    that have dropped some, `contents()` maps those lists to the HTML of all their rows, and
    `hasGaps()` says whether some rows were never shown.
    """
    return await page.evaluate_handle(_MEMORY)
