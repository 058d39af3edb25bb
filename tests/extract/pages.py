from chaser_trio import Response

URL = "https://books.example/shelf/page?x=1"


def page(html, *, encoding="utf-8", headers=(), **options):
    headers = [("Content-Type", f"text/html; charset={encoding}"), *headers]
    return Response(url=URL, headers=headers, body=html.encode(encoding), **options)
