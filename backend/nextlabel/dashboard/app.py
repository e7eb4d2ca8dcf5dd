"""The dashboard's routes."""

import io
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl

from anyio import to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined
from redis import RedisError

from nextlabel import history
from nextlabel.dashboard import frames, pages
from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import Board, no_redis
from nextlabel.jobs.events import on_event
from nextlabel.phrases import type_phrases
from nextlabel.project import Project, known_keys, known_project
from nextlabel.settings import Settings
from nextlabel.status import every_status, project_status
from nextlabel.store.labels import WAITING
from nextlabel_model.acquisition.shortlist import REASONS
from nextlabel_model.errors import LearningError

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; form-action 'self'; "
    "frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined
)
_templates.globals |= {"REASONS": REASONS, "WAITING": WAITING}
_templates.filters |= {
    "count": "{:,}".format,
    "share": "{:.0%}".format,
    "score": "{:.2f}".format,
    "moment": lambda iso: f"{datetime.fromisoformat(iso).astimezone(UTC):%d %b %H:%M} UTC",
}


def create_dashboard(settings: Settings, board: Board) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for error in (NextlabelError, LearningError, RequestValidationError, 404):
        app.add_exception_handler(error, _failed)

    def opened(id: int) -> Project:
        return known_project(settings, id)

    Opened = Annotated[Project, Depends(opened)]

    @app.middleware("http")
    async def secure(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def projects() -> Response:
        if len(ids := list(known_keys(settings))) == 1:
            return RedirectResponse(f"/dashboard/{ids[0]}")
        statuses, damaged = every_status(settings)
        return _page("projects", statuses=statuses, damaged=damaged)

    @app.get("/{id:int}")
    def overview(project: Opened) -> Response:
        return _project_page("overview", project, pages.overview)

    @app.get("/{id:int}/queue")
    def queue(project: Opened) -> Response:
        return _project_page("queue", project, pages.queue)

    @app.get("/{id:int}/versions")
    def versions(project: Opened) -> Response:
        return _project_page("versions", project, pages.versions)

    @app.get("/{id:int}/diff")
    def diff(project: Opened, a: str, b: str) -> Response:
        return _project_page("diff", project, lambda *_: pages.diff(project, a, b))

    @app.get("/{id:int}/labels")
    def labels(project: Opened) -> Response:
        return _project_page("labels", project, pages.labels)

    @app.get("/{id:int}/frames/{task:int}")
    def frame(
        project: Opened, task: int, show: frames.Show, version: str | None = None
    ) -> Response:
        frames.draw(project, task, show, version).save(data := io.BytesIO(), "JPEG", quality=88)
        kept = {"Cache-Control": "private, max-age=600"}
        return Response(data.getvalue(), media_type="image/jpeg", headers=kept)

    @app.post("/{id:int}/retrain")
    def retrain(project: Opened) -> Response:
        try:
            on_event(board, project, "START_TRAINING")
        except RedisError:
            raise no_redis(settings) from None
        return RedirectResponse(f"/dashboard/{project.id}", 303)

    @app.post("/{id:int}/phrases")
    async def phrases(project: Opened, request: Request) -> Response:
        typed = parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True)
        await to_thread.run_sync(type_phrases, project, dict(typed))
        await to_thread.run_sync(history.redraw, project)
        return RedirectResponse(f"/dashboard/{project.id}", 303)

    @app.post("/{id:int}/rollback/{version}")
    def rollback(project: Opened, version: str) -> Response:
        history.roll_back(project, version)
        return RedirectResponse(f"/dashboard/{project.id}/versions", 303)

    @app.post("/{id:int}/release")
    def release(project: Opened) -> Response:
        history.release(project)
        return RedirectResponse(f"/dashboard/{project.id}/versions", 303)

    return app


def _project_page(
    name: str, project: Project, gather: Callable[[Project, dict[str, Any]], dict[str, Any]]
) -> Response:
    status = project_status(project)
    home = f"/dashboard/{project.id}"
    return _page(name, status=status, home=home, link=project.link, **gather(project, status))


def _page(name: str, code: int = 200, **facts: Any) -> Response:
    page = _templates.get_template(f"{name}.html").render({"page": name, "status": None} | facts)
    return HTMLResponse(page.encode(errors="replace"), code, {"Cache-Control": "no-store"})


def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, NextlabelError | LearningError):
        return _page("failed", 400, message=str(error))
    return _page("failed", 404, message="There is no such page.")
