"""Trappers for the shop: `chaser run trapper.py:Club -a start_urls=URL`."""

from chaser_trio import FetchFailed, Session, Trapper


class Open(Trapper):
    def parse(self, response):
        return response.follow_all("a", self.product if "list" in response.url else self.parse)

    async def product(self, response):
        title = response.css("h1").text()
        stock = (await self.fetch(f"../stock/{title.split()[1]}.json")).json()
        brand = (await self.fetch(f"../brand/{stock['brand']}.json", reuse=True)).json()
        row = {"title": title, "price": int(response.css(".price").text()), "brand": brand["name"]}
        return row | await self.files_of(response)

    async def files_of(self, response):
        files = {}
        for image in response.css("img"):
            try:
                files[image.attrib["class"]] = (await self.download(image.attrib["src"])).sha256
            except FetchFailed as error:
                files[image.attrib["class"]] = error.failure.reason
        return files


class Club(Open):
    session = Session(login="log_in")

    async def log_in(self):
        page = await self.fetch("/login")
        await self.fetch(page.submit("form", {"user": "ann", "password": "secret"}))


class ClubWithoutFiles(Club):
    async def files_of(self, response):
        return {}
