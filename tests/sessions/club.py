"""A real Django site: CSRF, the admin, a JSON API, and sessions and tokens of three seconds.

python club.py PORT FOLDER
"""

import json
import sys
import time
from pathlib import Path

import django
from django.conf import settings
from django.core import signing
from django.core.management import call_command
from django.http import HttpResponse, JsonResponse
from django.urls import path

ORDERS, SECONDS = 40, 3
PORT, FOLDER = sys.argv[1], Path(sys.argv[2])
FORM = '<h1>Log in</h1><form method="post">{% csrf_token %}{{ form }}</form>'

settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    LOGIN_URL="/login/",
    LOGIN_REDIRECT_URL="/orders/",
    SESSION_COOKIE_AGE=SECONDS,
    STATIC_URL="/static/",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "club.db"}},
    INSTALLED_APPS=[
        f"django.contrib.{name}"
        for name in ("admin", "auth", "contenttypes", "sessions", "messages")
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [
                    ("django.template.loaders.locmem.Loader", {"form.html": FORM}),
                    "django.template.loaders.app_directories.Loader",
                ],
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ],
            },
        }
    ],
)
django.setup()

from django.contrib import admin, auth  # noqa: E402
from django.contrib.auth.decorators import login_required  # noqa: E402
from django.contrib.auth.models import Group, User  # noqa: E402
from django.contrib.auth.views import LoginView  # noqa: E402
from django.views.decorators.csrf import csrf_exempt  # noqa: E402


def note(event):
    with open(FOLDER / "events", "a") as events:
        print(event, file=events)


auth.user_logged_in.connect(lambda user, **_: note(f"login {user}"), weak=False)
auth.user_login_failed.connect(lambda **_: note("refused"), weak=False)


@login_required
def order(request, number=0):
    """A chain, so that the crawl outlasts a session."""
    time.sleep(0.1)
    note(f"order {request.user}")
    onward = f'<a href="/orders/{number + 1}/">next</a>' if number < ORDERS else ""
    return HttpResponse(f'<h1>{request.user} {number}</h1>{onward}<a href="/logout/">out</a>')


def log_out(request):
    note("logout")
    auth.logout(request)
    return HttpResponse("<h1>Bye</h1>")


@csrf_exempt
def token(request):
    if not (user := auth.authenticate(**json.loads(request.body))):
        return JsonResponse({}, status=401)
    note(f"token {user}")
    return JsonResponse({"token": signing.dumps(user.username)})


def api(request):
    try:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        user = signing.loads(bearer, max_age=SECONDS)
    except signing.BadSignature:
        return JsonResponse({}, status=401)
    time.sleep(0.1)
    number = int(request.GET.get("page", 0))
    following = f"?page={number + 1}" if number < ORDERS else None
    return JsonResponse({"orders": [{"heading": f"{user} {number}"}], "next": following})


urlpatterns = [
    path("admin/", admin.site.urls),
    path("login/", LoginView.as_view(template_name="form.html")),
    path("logout/", log_out),
    path("orders/", order),
    path("orders/<int:number>/", order),
    path("api/token", token),
    path("api/orders", api),
]

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    for name in ("ann", "bob"):
        User.objects.create_superuser(name, password=f"{name}'s secret")
    Group.objects.bulk_create(Group(name=f"group {n}") for n in range(ORDERS))
    call_command("runserver", f"127.0.0.1:{PORT}", use_reloader=False)
