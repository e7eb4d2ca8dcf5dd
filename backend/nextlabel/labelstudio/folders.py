"""A project on a folder of images, through Label Studio's local-files storage."""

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


def import_folder(studio: LabelStudio, project: int, folder: str) -> int:
    """Make a task of each new image. Returns how many tasks the project has."""
    if storage := _storage(studio, project, folder):
        # Without a Redis of its own, Label Studio does all of it inside this request.
        studio.call("POST", f"{_STORAGES}/{storage['id']}/sync", timeout=4 * 3600)
    return count_tasks(studio, project)


def _storage(studio: LabelStudio, project: int, folder: str) -> Json | None:
    storages = studio.call("GET", _STORAGES, params={"project": project})
    return next((s for s in storages if s["path"].rstrip("/") == folder.rstrip("/")), None)
