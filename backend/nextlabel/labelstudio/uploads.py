"""Making tasks of image files that Label Studio does not have yet."""

from collections.abc import Sequence
from functools import reduce

from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.projects import Json

IMPORT_SECONDS = 60


def upload(studio: LabelStudio, project: int, name: str, image: bytes) -> str:
    """The file's address. It makes no task, since that one would lack the rest of its data."""
    params, path = {"commit_to_project": "false"}, f"/api/projects/{project}/import"
    made = studio.call("POST", path, params=params, files={"file": (name, image)})
    [id] = made["file_upload_ids"]
    stored = str(studio.call("GET", f"/api/import/file-upload/{id}")["file"])
    return "/data/upload/" + stored.rpartition("upload/")[2]


def import_tasks(studio: LabelStudio, project: int, data: Sequence[Json]) -> None:
    facts = studio.call("GET", f"/api/projects/{project}", params={"include": "data_types"})
    # It refuses a task that lacks a key which the labelling config shows.
    blank = dict.fromkeys(facts.get("data_types") or (), "")
    tasks = [{"data": _nested(blank | own)} for own in data]
    studio.call("POST", f"/api/projects/{project}/import", json=tasks, timeout=IMPORT_SECONDS)


def _nested(flat: Json) -> Json:
    """The config's `$meta.coil` is `coil` within `meta`."""
    whole: Json = {}
    for key, value in flat.items():
        *outer, last = key.split(".")
        reduce(lambda within, name: within.setdefault(name, {}), outer, whole)[last] = value
    return whole
