"""Three spiders in Scrapy's usual style. Only the imports, base class and settings are ours."""

import json
from dataclasses import dataclass, field

import chaser_trio as scrapy
from chaser_trio import FormRequest, ItemLoader, JsonRequest
from chaser_trio import Stop as CloseSpider


@dataclass
class Book:
    title: str | None = None
    price: float | None = None
    shelf: str | None = None
    tags: list[str] = field(default_factory=list)


class BooksSpider(scrapy.Trapper):
    name = "books"
    allowed_domains = ["books.example"]
    start_urls = ["https://books.example/"]
    custom_settings = {"max_depth": 5}

    def parse(self, response):
        shelf = response.xpath("//h1/text()").extract_first(default="").strip()
        for link in response.css("article h3 a"):
            yield response.follow(link, self.parse_book, cb_kwargs={"shelf": shelf})
        yield from response.follow_all(response.css("li.next a"), self.parse)

    def parse_book(self, response, shelf):
        self.logger.info("A book at %s", response.url)
        loader = ItemLoader(item=Book(), response=response)
        loader.add_css("title", "h1::text")
        loader.add_value("price", response.css(".price::text").re_first(r"[\d.]+"))
        loader.add_value("shelf", shelf)
        loader.add_value("tags", response.css(".tag::text").extract())
        return loader.load_item()


class ApiSpider(scrapy.Trapper):
    name = "api"
    search_url = "https://api.example/search"

    def __init__(self, query="tea", *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.query = query

    def start_requests(self):
        yield JsonRequest(url=self.search_url, data={"q": self.query, "page": 1})

    def parse(self, response, **kwargs):
        data = json.loads(response.text)
        for hit in data["hits"]:
            url = response.urljoin(f"/products/{hit['id']}")
            yield scrapy.Request(url, self.parse_product, cb_kwargs=dict(rank=hit["rank"]))  # noqa: C408
        if data.get("next"):
            yield JsonRequest(self.search_url, data={"q": self.query, "page": data["next"]})

    def parse_product(self, response, rank):
        yield {"rank": rank, **response.json()}


class OrdersSpider(scrapy.Trapper):
    name = "orders"
    start_urls = ["https://shop.example/login"]
    password = "right"

    def parse(self, response):
        return FormRequest.from_response(
            response,
            formid="login",
            formdata={"user": "ada", "password": self.password},
            callback=self.after_login,
        )

    def after_login(self, response):
        if b"Wrong password" in response.body:
            raise CloseSpider("login failed")
        yield from response.follow_all(css="a.order", callback=self.parse_order)
        yield FormRequest(
            response.urljoin("/archive"), formdata={"year": "2020"}, callback=self.parse_order
        )

    def parse_order(self, response):
        yield {"order": response.css("h1::text").get()}
