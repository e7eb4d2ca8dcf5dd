"""nextlabel as a `LabelStudioMLBase`, for those who run label-studio-ml's own server.

It needs the extra `nextlabel[label-studio-ml]`, a REDIS_URL and `nextlabel worker`.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from label_studio_ml.model import LabelStudioMLBase

from nextlabel.jobs.board import open_board
from nextlabel.jobs.events import on_event
from nextlabel.labelstudio.projects import Json
from nextlabel.project import known_project
from nextlabel.settings import load_settings
from nextlabel.wiring import EVENTS

_settings = cache(load_settings)


class NextlabelModel(LabelStudioMLBase):  # type: ignore[misc]
    TRAIN_EVENTS = (*EVENTS, "START_TRAINING")

    def predict(self, tasks: list[Json], **kwargs: Any) -> list[Json | list[Json]]:
        # Imported here, since that server starts a process for each event and this needs torch.
        from nextlabel.proposals import answer_predict

        if not tasks:
            return []
        # One instance serves all projects, so its own label_config may be another project's.
        project = known_project(_settings(), tasks[0]["project"])
        asked = [(task["id"], task["data"]) for task in tasks]
        results, unfinished = answer_predict(project, project.config().control, asked)
        if unfinished:
            open_board(_settings()).ask("propose", project.key)
        return results

    def fit(self, tasks: Iterable[Json], workdir: str | None = None, **kwargs: Any) -> Json:
        """Only enqueues. A webhook passes `event` and `data`; /train passes the tasks."""
        id = kwargs["data"]["project"]["id"] if "data" in kwargs else next(iter(tasks))["project"]
        event = kwargs.get("event", "START_TRAINING")
        on_event(open_board(_settings()), known_project(_settings(), id), event)
        return {"enqueued": event}
