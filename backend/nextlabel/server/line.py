"""The routes for runners, and for programs that post single frames."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse, JSONResponse
from pydantic import AwareDatetime
from redis import RedisError

from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import Board
from nextlabel.line.shots import Arrival, Name, Report, Shot, as_file
from nextlabel.project import Project, known_project
from nextlabel.server.posted import MOST_CAMERAS, Posted
from nextlabel.server.reasons import refusal
from nextlabel.settings import Settings
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import decode_image
from nextlabel_model.portable.exported import FILES, Exported

MOST_WAITING = 2000
EXPORT_SECONDS, REPORT_SECONDS = 60, 5


def line_routes(settings: Settings, board: Board) -> APIRouter:
    posted, inspecting = Posted(), CapacityLimiter(2)
    routes = APIRouter(prefix="/line/{id:int}", lifespan=posted.lifespan)

    def connected(id: int) -> Project:
        if not (project := known_project(settings, id)).wiring:
            raise NextlabelError(f"Project {id} is not connected. Run `nextlabel connect`.")
        return project

    Connected = Annotated[Project, Depends(connected)]

    def ask(job: str, project: Project) -> None:
        with suppress(RedisError):  # the next call asks again
            if not project.db.note(f"failure:{job}") or board.first(f"{job}:{project.key}", 30):
                board.ask(job, project.key)

    def exported(project: Project) -> tuple[str | None, bool]:
        """The newest export, and whether the next is on its way."""
        if not project.has_trained_model():
            return None, False
        name = project.db.note("exported")
        if behind := name != project.versions.serving():
            ask("export", project)
        return name, behind and not project.db.note("failure:export")

    def receive(project: Project, id: str, arrival: Arrival, image: bytes) -> bool:
        if project.arrivals.count_waiting() >= MOST_WAITING:
            return False
        project.arrivals.add(id, arrival.model_dump(mode="json", exclude_none=True), image)
        ask("arrive", project)
        return True

    @routes.post("/cameras")
    def cameras(project: Connected, report: Report) -> dict[str, Any]:
        _note_camera(project, report, 0)
        if project.arrivals.count_waiting():
            ask("arrive", project)
        name, preparing = exported(project)
        limits = asdict(project.tuning.limits())
        return {
            "model": name and project.version_label(name),
            "preparing": preparing,
            "limits": limits,
        }

    @routes.get("/models/{label}/{file}")
    def model(project: Connected, label: str, file: str) -> Response:
        name = label.removeprefix(project.version_prefix)
        if (
            name in project.versions.names()
            and file in FILES
            and (project.exports / name / file).exists()
        ):
            return FileResponse(project.exports / name / file)
        return refusal(410, "A newer version has replaced that one.")

    @routes.put("/frames/{frame}")
    async def frames(
        project: Connected,
        frame: Annotated[str, InPath(pattern="^[0-9a-f]{32}$")],
        arrival: Annotated[Arrival, Query()],
        request: Request,
    ) -> Response:
        def answer(image: bytes) -> Response:
            if receive(project, frame, arrival, as_file(decode_image(image), image)):
                return JSONResponse({"status": "accepted"})
            return refusal(503, f"{MOST_WAITING:,} frames wait for Label Studio already")

        return await _with_image(request, answer, inspecting)

    @routes.post("/inspect")
    async def inspect(
        project: Connected,
        request: Request,
        camera: Name = "posted",
        review: bool = True,
        taken: Annotated[AwareDatetime | None, Query(alias="time")] = None,
    ) -> Response:
        def answer(image: bytes) -> Response:
            shot = Shot(
                decode_image(image),
                taken or datetime.now().astimezone(),
                time.monotonic(),
                {},
                image,
            )
            deadline = time.monotonic() + EXPORT_SECONDS
            while (found := exported(project))[1] and not found[0] and time.monotonic() < deadline:
                time.sleep(0.2)
            if not found[0] and project.has_trained_model():
                return refusal(503, "The model is not exported yet. `nextlabel status` says why.")

            def send(arrival: Arrival, file: bytes) -> None:
                receive(project, uuid.uuid4().hex, arrival, file)

            with posted.inspector(project, camera, send if review else None) as inspector:
                inspector.model = _loaded(project.exports / found[0]) if found[0] else None
                result = inspector.inspect(shot)
            report = Report(camera=camera, version=result["version"], frames=inspector.frames)
            _note_camera(project, report, REPORT_SECONDS)
            return JSONResponse(result)

        return await _with_image(request, answer, inspecting)

    return routes


async def _with_image(
    request: Request, answer: Callable[[bytes], Response], limiter: CapacityLimiter
) -> Response:
    if request.headers.get("content-type", "").startswith("multipart/"):
        return refusal(415, "Send the image file itself as the body, as curl --data-binary does.")
    try:
        return await to_thread.run_sync(answer, await request.body(), limiter=limiter)
    except ImageError as error:
        return refusal(415, str(error))


@lru_cache(4)
def _loaded(folder: Path) -> Exported:
    return Exported.open(folder)


def _note_camera(project: Project, report: Report, seconds: float) -> None:
    cameras = project.db.note("cameras") or {}
    if time.time() >= cameras.get(report.camera, {"heard": 0})["heard"] + seconds:
        cameras.pop(report.camera, None)
        cameras[report.camera] = report.model_dump() | {"heard": time.time()}
        project.db.set_note("cameras", dict(list(cameras.items())[-MOST_CAMERAS:]))
