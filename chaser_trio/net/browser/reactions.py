"""Whether a page reacts to scrolling, and whether it has put a reaction off until later.

A list may wait a second or two before it asks for more, or shows it. To wait that long on every
page would be slow. So a script that runs before the page's own notes its listeners and its timers,
and only a page that has set a timer since it was scrolled is waited for.
"""

from playwright.async_api import Page

LONGEST_MILLISECONDS = 3000  # a longer timer is for a reader who has gone idle
SHORTEST_MILLISECONDS = 50  # any page is given that long; and our own pauses are no longer
BRISK_MILLISECONDS = 250  # an interval this short may watch the position, whatever its code says

REACTIONS = "window[Symbol.for('chaser.reactions')]"
"""In the page: `mayReact(boxes)`, `begin()`, `isPending()` and `pollSeconds()`.

It is undefined where scripts are forbidden.
"""

_SCRIPT = (
    f"""(() => {{
    const LONGEST = {LONGEST_MILLISECONDS}, SHORTEST = {SHORTEST_MILLISECONDS}
    const BRISK = {BRISK_MILLISECONDS}
"""
    + """
    if (window !== top) return
    const timers = new Map(), polls = new Map()
    let listens = false, inObserver = false
    let routine  // the timers that were running before any scrolling, as a clock's does
    const wrap = (owner, name, apply) => owner[name] = new Proxy(owner[name], {apply})
    const spy = (owner, name, see) => wrap(owner, name, (original, self, given) => {
        const result = Reflect.apply(original, self, given)
        see(given, result)
        return result
    })
    const isScroll = type => type === 'scroll' || type === 'scrollend'
    const codeOf = it => typeof it === 'function' ? Function.prototype.toString.call(it) : `${it}`
    const kindOf = ({callback, delay}) => delay + codeOf(callback)

    spy(EventTarget.prototype, 'addEventListener', ([type]) => listens ||= isScroll(type))
    spy(IntersectionObserver.prototype, 'observe', () => listens = true)
    spy(window, 'requestAnimationFrame', () => listens = true)
    window.IntersectionObserver = new Proxy(IntersectionObserver, {
        construct: (original, [callback, ...rest], target) => Reflect.construct(original, [
            typeof callback !== 'function' ? callback : function (entries, observer) {
                inObserver = entries.some(it => it.isIntersecting)
                try { callback.call(this, entries, observer) } finally { inObserver = false }
            }, ...rest
        ], target)
    })

    const later = setTimeout.bind(window)
    spy(window, 'setTimeout', ([callback, delay], id) => {
        if (!(delay > SHORTEST && delay <= LONGEST)) return
        const timer = {callback, delay}
        timer.isReaction = inObserver || isScroll(window.event?.type)
            || routine && !routine.has(kindOf(timer))
        timers.set(id, timer)
        later(() => timers.delete(id), delay)
    })
    spy(window, 'setInterval', ([callback, delay = 0], id) => {
        const watches = delay <= BRISK || /scroll|getBoundingClientRect/i.test(codeOf(callback))
        if (watches && delay <= LONGEST) polls.set(id, +delay)
    })
    for (const name of ['clearTimeout', 'clearInterval']) {
        spy(window, name, ([id]) => timers.delete(id) || polls.delete(id))
    }

    Object.defineProperty(window, Symbol.for('chaser.reactions'), {value: {
        mayReact: boxes => listens || polls.size > 0 || timers.size > 0
            || [window, document, ...boxes].some(it => it.onscroll || it.onscrollend),
        begin: () => {
            routine = new Set([...timers.values()].filter(it => !it.isReaction).map(kindOf))
        },
        isPending: () => [...timers.values()].some(it => it.isReaction),
        pollSeconds: () => Math.max(0, ...polls.values()) / 1000,
    }})
})()"""
)


async def watch_reactions(page: Page) -> None:
    """Give `REACTIONS` to each document that the page will load."""
    await page.add_init_script(_SCRIPT)
