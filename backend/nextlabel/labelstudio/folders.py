"""A project on a folder of images, through Label Studio's local-files storage."""

from collections.abc import Callable
from multiprocessing.pool import ThreadPool

from nextlabel.errors import LabelStudioError, NextlabelError
from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.projects import Json, count_tasks

IMAGE_NAMES = r"(?i)[^.].*\.(jpe?g|png|webp|bmp|gif)$"  # the formats that browsers show
_STORAGES = "/api/storages/localfiles"


def folder_project(studio: LabelStudio, title: str, config: str, folder: str) -> int:
    """The project of that title on that folder, made if need be. Its config is never replaced."""
    found = studio.call("GET", "/api/projects", params={"title": title, "page_size": 100})
    for project in found["results"]:
        if project["title"] == title and _storage(studio, project["id"], folder):
            return int(project["id"])
    id = int(
        studio.call("POST", "/api/projects", json={"title": title, "label_config": config})["id"]
    )
    storage = {"project": id, "title": "Images", "path": folder, "use_blob_urls": True}
    try:
        studio.call(
            "POST", _STORAGES, json=storage | {"regex_filter": IMAGE_NAMES, "recursive_scan": True}
        )
    except LabelStudioError as error:
        studio.call("DELETE", f"/api/projects/{id}")
        raise NextlabelError(
            f"{error} Check that {folder} exists on Label Studio's machine, inside its "
            "LOCAL_FILES_DOCUMENT_ROOT, and that LOCAL_FILES_SERVING_ENABLED is true."
        ) from None
    return id


def import_folder(
    studio: LabelStudio, project: int, folder: str, progress: Callable[[int], None] = lambda _: None
) -> int:
    """Make a task of each new image. Returns how many tasks the project has."""
    if not (storage := _storage(studio, project, folder)):
        raise NextlabelError(f"Project {project} has no storage on {folder}. Add one to it.")
    path, fruitless = f"{_STORAGES}/{storage['id']}/sync", 0
    while fruitless < 3:
        before = count_tasks(studio, project)
        # Without a Redis of its own, Label Studio does all of it inside this request.
        with ThreadPool(1) as thread:
            sync = thread.apply_async(studio.call, ("POST", path), {"timeout": 4 * 3600})
            while not sync.ready():
                sync.wait(2)
                progress(count_tasks(studio, project))
        # On SQLite, anyone's write can abort it. Another sync goes on where that one stopped.
        if sync.get()["status"] != "failed":
            return count_tasks(studio, project)
        fruitless = fruitless + 1 if count_tasks(studio, project) == before else 0
    raise NextlabelError(
        f"Label Studio fails to import {folder}. It shows why under Settings > Cloud Storage."
    )


def storage_states(studio: LabelStudio, project: int) -> set[str]:
    """Such as `in_progress` and `failed`, over all of the project's source storages."""
    return {s["status"] for s in studio.call("GET", "/api/storages/", params={"project": project})}


def _storage(studio: LabelStudio, project: int, folder: str) -> Json | None:
    storages = studio.call("GET", _STORAGES, params={"project": project})
    return next((s for s in storages if s["path"].rstrip("/") == folder.rstrip("/")), None)
