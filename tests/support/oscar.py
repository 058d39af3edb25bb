"""A real django-oscar shop on loopback, with its own templates and a few products.

`python -m tests.support.oscar FOLDER PORT` fills and serves it. Tables are made straight from the
models, since the migrations would take most of a minute.
"""

import importlib.util
import io
import sys
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from tests.support.machine import ROOT, free_port, missing, server_process

EMAIL, PASSWORD = "reader@shop.example", "a long test password"
PER_PAGE = 3


class Ware(NamedTuple):
    name: str
    price: Decimal
    stock: int
    upc: str | None


WARES = [
    Ware("Oak Cask", Decimal("9.99"), 20, "9780306406157"),
    Ware("Salt & Pepper", Decimal("1299.00"), 1, "SP-2"),
    Ware("12 x 500 ml Bottles", Decimal("24.50"), 0, None),
    Ware("Iron Hoop", Decimal("0.80"), 300, "IH-4"),
    Ware("Bung", Decimal("3.00"), 7, None),
    Ware("Cooper's Adze", Decimal("85.25"), 0, "CA-6"),
    Ware("Spile", Decimal("3.00"), 2, "S-7"),
]

urlpatterns = []  # this module is the site's URL configuration too


@contextmanager
def oscar(folder):
    """The shop's address, with no slash at its end."""
    if not importlib.util.find_spec("oscar"):
        missing("django-oscar")
    port = free_port()
    with server_process([sys.executable, "-m", __name__, folder, port], port, cwd=ROOT):
        yield f"http://127.0.0.1:{port}"


def _configure(folder):
    import django
    from django.conf import settings
    from oscar import INSTALLED_APPS, defaults

    processors = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
        "oscar.apps.search.context_processors.search_form",
        "oscar.core.context_processors.metadata",
    ]
    index = {"ENGINE": "haystack.backends.whoosh_backend.WhooshEngine", "PATH": folder / "index"}
    apps = [*INSTALLED_APPS, "sorl.thumbnail"]
    settings.configure(
        **{name: value for name, value in vars(defaults).items() if name.isupper()}
        | {"OSCAR_PRODUCTS_PER_PAGE": PER_PAGE},
        ALLOWED_HOSTS=["127.0.0.1"],
        AUTHENTICATION_BACKENDS=["oscar.apps.customer.auth_backends.EmailBackend"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db"}},
        HAYSTACK_CONNECTIONS={"default": index},
        INSTALLED_APPS=apps,
        MEDIA_ROOT=folder / "media",
        MEDIA_URL="/media/",
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "oscar.apps.basket.middleware.BasketMiddleware",
        ],
        MIGRATION_MODULES=_NoMigrations(),
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        ROOT_URLCONF=__name__,
        SECRET_KEY="only for tests",
        SITE_ID=1,
        STATIC_URL="/static/",
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": processors},
            }
        ],
    )
    django.setup()


class _NoMigrations(dict):
    def __contains__(self, app):
        return True

    def __missing__(self, app):
        return None


def _fill():
    from django.contrib.auth.models import User
    from django.core.files.base import ContentFile
    from django.core.management import call_command
    from oscar.core.loading import get_class, get_model
    from PIL import Image

    def create(model, **fields):
        return get_model(*model.split(".")).objects.create(**fields)

    call_command("migrate", run_syncdb=True, skip_checks=True, verbosity=0)
    User.objects.create_user("reader", EMAIL, PASSWORD)
    kind, partner = (
        create("catalogue.ProductClass", name="Ware"),
        create("partner.Partner", name="P"),
    )
    category = get_class("catalogue.categories", "create_from_breadcrumbs")("Cellar > Tools")
    products = []
    for n, ware in enumerate(WARES):
        product = create("catalogue.Product", title=ware.name, upc=ware.upc, product_class=kind)
        create("catalogue.ProductCategory", product=product, category=category)
        stock = {"partner_sku": n, "price": ware.price, "num_in_stock": ware.stock}
        create("partner.StockRecord", product=product, partner=partner, **stock)
        Image.new("RGB", (60, 60), (n * 30, 0, 0)).save(photo := io.BytesIO(), "JPEG")
        original = ContentFile(photo.getvalue(), f"{n}.jpg")
        create("catalogue.ProductImage", product=product, original=original)
        for other in products[:3]:
            create("catalogue.ProductRecommendation", primary=product, recommendation=other)
        products.append(product)
    call_command("update_index", "catalogue", verbosity=0)  # the lists come from the index


def _serve(port):
    from django.apps import apps
    from django.conf import settings
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.urls import include, path
    from django.views.static import serve

    urlpatterns.append(path("media/<path:path>", serve, {"document_root": settings.MEDIA_ROOT}))
    urlpatterns.append(path("", include(apps.get_app_config("oscar").urls[0])))
    run("127.0.0.1", port, get_wsgi_application(), threading=True)


if __name__ == "__main__":
    _configure(Path(sys.argv[1]))
    _fill()
    _serve(int(sys.argv[2]))
