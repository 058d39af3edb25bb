"""A site of static pages, each with a script that adds nothing, and a real Vue app beside them."""

import json
from pathlib import Path

from tests.net.browser.site import page
from tests.support.machine import missing

VUE = Path("/usr/share/javascript/vue/vue.min.js")
FIELDS = ("--field", "name=h1", "--field", "price=.price")

APP = """<!doctype html><title>Outlet</title><div id=app></div>
<script src=/vue.js></script><script src=/outlet.js></script>"""
SCRIPT = """new Vue({
    el: '#app',
    data: {it: null},
    template: `<main v-if="it"><h1>{{ it.name }}</h1><p class="price">{{ it.price }}</p>
        <a v-for="n in it.offers" :href="'#/offer/' + n">{{ n }}</a>
        <a href="#top">top</a><a href="#/">all offers</a></main>`,
    async created() { this.it = await (await fetch('/api' + location.hash.slice(1))).json() },
})"""
PROSE = "<p>" + "A sturdy thing, made to last, and sent within two days. " * 5
COUNTER = "<script src=/counter.js></script>"


def _file(text, kind="text/javascript"):
    return page(text, content_type=kind)


def stock_shop(site, *, static, routes):
    """Give the site so many pages of each kind, and return their rows. Some have no price."""
    site.pages["/vue.js"] = _file(VUE.read_bytes() if VUE.exists() else missing("libjs-vue"))
    outlet = {"name": "Outlet", "price": "from 1", "offers": list(range(1, routes))}
    links = "".join(f"<a href=/item/{n}>{n}</a>" for n in range(1, static))
    site.pages |= {
        "/": page(f"<h1>Shop</h1><p class=price>from 1{PROSE}{links}<a href=/outlet/>outlet</a>"),
        "/counter.js": _file("window.visits = 1"),
        "/outlet/": page(APP),
        "/outlet.js": _file(SCRIPT),
        "/api": _file(json.dumps(outlet), "application/json"),
    }
    rows = [("/", "Shop", "from 1"), ("/outlet/", "Outlet", "from 1")]
    for n in range(1, static):
        price = f"<p class=price>{n}.00" if n % 3 else ""
        site.pages[f"/item/{n}"] = page(f"<h1>Item {n}</h1>{price}{PROSE}{COUNTER}")
        rows.append((f"/item/{n}", f"Item {n}", f"{n}.00" if price else None))
    for n in range(1, routes):
        offer = {"name": f"Offer {n}", "price": f"{n}.50"}
        site.pages[f"/api/offer/{n}"] = _file(json.dumps(offer), "application/json")
        rows.append((f"/outlet/#/offer/{n}", *offer.values()))
    return [{"url": site.url + path, "name": name, "price": price} for path, name, price in rows]
