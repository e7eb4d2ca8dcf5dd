"""A simulated annotator: it makes the editor's calls, and answers from a dataset's labels."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.control import Control
from nextlabel.labelstudio.projects import Json
from nextlabel_model.datasets.folder import Dataset


@dataclass(frozen=True)
class SimulatedAnnotator:
    studio: LabelStudio
    project: int
    control: Control
    dataset: Dataset
    labels: tuple[str, ...]
    """The project's name for each of the dataset's classes."""

    def next_task(self) -> Json | None:
        """What Label All Tasks would open, or None when nothing is left."""
        params = {"id": "next_task", "project": self.project}
        try:
            task: Json = self.studio.call("POST", "/api/dm/actions", params=params, json={})
        except LabelStudioError as error:
            if error.status == 404:
                return None
            raise
        return task

    def file_name(self, task: Json) -> str:
        return PurePosixPath(unquote(self.control.picture.url(task["data"]))).name

    def answer(self, task: Json) -> list[Json]:
        truth = self.dataset.task.certain(self.dataset.truth(self.file_name(task)))
        entries = self.control.write(truth, [self.control.class_of(name) for name in self.labels])
        return [{key: value for key, value in e.items() if key != "score"} for e in entries]

    def submit(self, task: Json) -> Json:
        """It skips a frame that the dataset lacks, such as a camera's."""
        known = self.dataset.layout.has(self.file_name(task))
        body: Json = (
            {"result": self.answer(task)} if known else {"result": [], "was_cancelled": True}
        )
        body["unique_id"] = task.get("unique_lock_id")
        if task.get("predictions"):
            body["parent_prediction"] = task["predictions"][0]["id"]
        body = {key: value for key, value in body.items() if value is not None}
        made: Json = self.studio.call("POST", f"/api/tasks/{task['id']}/annotations", json=body)
        return made
