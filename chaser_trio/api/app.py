"""The ASGI application: the routes, the page, the guard, and errors as answers."""

import json
from collections import Counter
from collections.abc import Collection
from functools import partial

import anyio
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic_core import ErrorDetails
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp

from chaser_trio.api import downloads, schedule
from chaser_trio.api.guard import STATIC, AccessGuard, session_cookie
from chaser_trio.api.jobs import Jobs, NoSuchJob, WrongStatus
from chaser_trio.api.models import Overview, Refused
from chaser_trio.api.routes import download_routes, item_routes, job_routes, preview_routes
from chaser_trio.errors import MissingExtra, OutputError, StateError
from chaser_trio.runtime.tasks import off_loop
from chaser_trio.version import VERSION

MAX_BODY_BYTES = 1 << 20

_STATUSES = {NoSuchJob: 404, WrongStatus: 409, MissingExtra: 501, StateError: 507, OutputError: 507}


def make_app(
    jobs: Jobs, stopping: anyio.Event, *, token: str | None, hosts: Collection[str]
) -> ASGIApp:
    # FastAPI's own pages load their scripts from outside.
    app = FastAPI(title="chaser-trio", version=VERSION, docs_url=None, redoc_url=None)
    app.include_router(job_routes(jobs))
    app.include_router(preview_routes(jobs))
    app.include_router(item_routes(jobs, stopping))
    formats = downloads.installed()
    for ending in downloads.FORMATS:
        app.include_router(download_routes(jobs, ending))
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/overview")
    async def overview() -> Overview:
        by_status = Counter(job.status for job in jobs.newest_first())
        return Overview(
            total=by_status.total(),
            by_status=by_status,
            formats=formats,
            has_token=bool(token),
            timezone=str(schedule.zone_of(None)),
            destinations=await off_loop(jobs.courier.views),
        )

    @app.post("/session", status_code=204)
    async def sign_in(request: Request, response: Response) -> None:
        """Give a browser that has sent the token a cookie, which then stands for it."""
        if token:
            response.set_cookie(*session_cookie(token, request.headers), httponly=True)

    @app.delete("/session", status_code=204)
    async def sign_out(request: Request, response: Response) -> None:
        """Take that cookie back."""
        if token:
            response.delete_cookie(session_cookie(token, request.headers)[0], httponly=True)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        return Response(jobs.metrics.render(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: object, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):  # as from `curl -d`
            why = "send JSON, with the header Content-Type: application/json"
            return _refusal(why, "body")
        return _unprocessable(*error.errors()[:20])

    @app.exception_handler(Refused)
    async def refused(_: object, error: Refused) -> Response:
        return _refusal(error.why, "body", error.field)

    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, partial(_problem, status))
    return AccessGuard(RequestBodyLimitMiddleware(app, MAX_BODY_BYTES), token=token, hosts=hosts)


async def _problem(status: int, _: object, error: Exception) -> Response:
    return JSONResponse({"detail": str(error)}, status)


def _refusal(why: str, *where: str) -> Response:
    return _unprocessable(ErrorDetails(type="refused", loc=where, msg=why, input=None))


def _unprocessable(*errors: ErrorDetails) -> Response:
    """A 422 in FastAPI's form, but without the input, which may hold a password."""
    detail = [
        {"loc": each["loc"], "msg": each["msg"].removeprefix("Value error, "), "type": each["type"]}
        for each in errors
    ]
    return Response(json.dumps({"detail": detail}), 422, media_type="application/json")
