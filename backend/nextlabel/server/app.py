"""The routes. Of Label Studio's, only /predict does real work; the rest leave it to jobs."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import BackgroundTasks, FastAPI, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST
from redis import RedisError

from nextlabel.dashboard.app import create_dashboard
from nextlabel.errors import DamagedProject, LabelStudioError, LabelStudioSlow, NextlabelError
from nextlabel.jobs.board import Board
from nextlabel.jobs.events import on_event, on_setup
from nextlabel.labelstudio.client import configured_studio
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.projects import project_key, read_project
from nextlabel.project import Project, id_of, known_keys, known_project, known_projects
from nextlabel.proposals import answer_predict
from nextlabel.server import requests
from nextlabel.server.guard import Guard
from nextlabel.server.line import line_routes
from nextlabel.server.metrics import measure
from nextlabel.server.reasons import refusal
from nextlabel.settings import Settings
from nextlabel.wiring import PROJECT_HEADER
from nextlabel_model.errors import LearningError

log = logging.getLogger(__name__)

PREDICTIONS_AT_ONCE = 4


def create_app(settings: Settings, board: Board) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, user=settings.basic_auth_user, password=settings.password())
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(400, _malformed)  # what FastAPI raises for bytes that are no JSON
    app.add_exception_handler(NextlabelError, _refused)
    app.add_exception_handler(LearningError, _refused)
    # Predictions get threads of their own, so that a crowd of them cannot hold up /setup.
    predicting = CapacityLimiter(PREDICTIONS_AT_ONCE)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "UP"}

    @app.post("/setup")
    def setup(body: requests.Setup, later: BackgroundTasks) -> dict[str, str]:
        parse_config(body.config)
        project = _admit(settings, body.project)
        later.add_task(_hint, on_setup, board, project)
        return {"model_version": project.version_label(project.versions.serving())}

    @app.post("/predict")
    async def predict(body: requests.Predict) -> Response:
        def answer() -> Response:
            control, project = parse_config(body.label_config).control, _known(settings, body)
            tasks = [(task.id, task.data) for task in body.tasks]
            results, unfinished = answer_predict(project, control, tasks)
            if unfinished:
                _hint(board.ask, "propose", project.key)
            return JSONResponse({"results": results})

        return await to_thread.run_sync(answer, limiter=predicting)

    @app.post("/webhook")
    async def webhook(
        body: requests.Event,
        later: BackgroundTasks,
        named: Annotated[requests.Id | None, Header(alias=PROJECT_HEADER)] = None,
    ) -> dict[str, str]:
        id = body.project.id if body.project else named
        if id is None:
            raise NextlabelError("The event names no project. Run `nextlabel connect` again.")
        later.add_task(_hint, lambda: on_event(board, known_project(settings, id), body.action))
        return {"status": "accepted"}

    @app.post("/train")
    def train(body: requests.AboutProject, later: BackgroundTasks) -> dict[str, str]:
        later.add_task(_hint, on_event, board, _known(settings, body), "START_TRAINING")
        return {"status": "accepted"}

    @app.api_route("/versions", methods=["GET", "POST"])
    def versions(body: requests.AboutProject | None = None) -> dict[str, list[str]]:
        # Label Studio's GET drops the body that names the project, so it gets every project's.
        every, names = known_projects(settings), []
        for project in [_known(settings, body)] if body else [p for p in every if p.wiring]:
            with suppress(DamagedProject):  # its rounds report it
                names.append(project.version_label(project.versions.serving()))
        return {"versions": names}

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(measure(settings), media_type=CONTENT_TYPE_LATEST)

    @app.get("/")
    async def front() -> Response:
        return RedirectResponse("/dashboard/")

    app.include_router(line_routes(settings, board))
    app.mount("/dashboard", create_dashboard(settings, board))
    return app


def _admit(settings: Settings, key: str) -> Project:
    """Before a project is connected, check that our token reaches it, while the admin looks."""
    id, studio = id_of(key), configured_studio(settings)
    if known_keys(settings).get(id) == key and (project := Project(settings, key)).wiring:
        return project
    try:
        if project_key(read_project(studio, id, timeout=1.2)) != key:
            raise NextlabelError(
                f"nextlabel works for the Label Studio at {studio.url}, whose project {id} is "
                "another one. Set its LABEL_STUDIO_URL to this Label Studio."
            )
    except LabelStudioSlow:
        pass  # Label Studio waits 3 s for us. The wiring job checks again, with time to spare.
    return Project(settings, key)


def _known(settings: Settings, body: requests.AboutProject) -> Project:
    if body.project not in known_keys(settings).values():
        raise NextlabelError(f"Project {body.project} is not connected. Run `nextlabel connect`.")
    return Project(settings, body.project)


def _hint(send: Callable[..., None], *arguments: Any) -> None:
    """A lost hint costs only time: the periodic sync makes up for it."""
    try:
        send(*arguments)
    except RedisError:
        log.warning("Redis cannot be reached, so an event waits for the periodic sync.")
    except NextlabelError as error:
        log.warning("%s", error)


def _refused(request: Request, error: Exception) -> Response:
    log.warning("%s: %s", request.url.path, error)
    return refusal(502 if isinstance(error, LabelStudioError) else 400, str(error))


def _malformed(request: Request, error: Exception) -> Response:
    # FastAPI's own reply would quote the body, and Label Studio's bodies hold tokens.
    faults = ["it is not JSON"]
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:3]]
    return refusal(422, f"The request is malformed ({'; '.join(faults)}). Mend it.")
