"""Reading a project, its tasks and its annotations."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from nextlabel.errors import LabelError, LabelStudioError, ProjectGone
from nextlabel.labelstudio.client import LabelStudio

Json = dict[str, Any]
PAGE = 2000
CHUNK = 20  # tasks a request, with their annotations and predictions


@dataclass(frozen=True)
class Answer:
    """What annotators made of one task."""

    task: int
    data: Json
    overlap: int
    """How many people the project asks for."""
    annotations: list[Json]
    """The ground truth first, and then the one changed last. None is a skip."""
    skips: list[Json]
    predictions: list[Json]


def read_project(studio: LabelStudio, id: int, timeout: float = 120) -> Json:
    # Without `include`, Label Studio also counts the project's tasks in several ways.
    settings = "sampling,model_version,show_collab_predictions,maximum_annotations"
    params = {"include": f"id,title,created_at,label_config,{settings}"}
    try:
        project: Json = studio.call("GET", f"/api/projects/{id}", params=params, timeout=timeout)
    except LabelStudioError as error:
        if error.status != 404:
            raise
        raise ProjectGone(
            f"Label Studio at {studio.url} has no project {id} for this token. A project's number "
            "is in its address, after /projects/; LABEL_STUDIO_URL ends before that part."
        ) from None
    return project


def project_key(project: Json) -> str:
    """`<id>.<creation time>`, as in /setup. A fresh Label Studio reuses ids, but not keys."""
    return f"{project['id']}.{int(datetime.fromisoformat(project['created_at']).timestamp())}"


def list_tasks(studio: LabelStudio, project: int, after: int = 0) -> Iterator[Json]:
    """The `id` and `data` of each task with an id above `after`."""
    return _pages(studio, project, [], after, page_size=PAGE, include="id,data")


def count_tasks(studio: LabelStudio, project: int, *, annotated: bool = False) -> int:
    filters = [_ANNOTATED] if annotated else []
    return int(_page(studio, project, filters, page_size=1, include="id")["total"])


def annotation_stamps(studio: LabelStudio, project: int, since: str | None) -> dict[int, str]:
    """For each annotated or skipped task, a text that changes when its annotations do.

    Stamps sort by time. With `since`, a stamp, only the tasks touched about then or later.
    """
    filters = [_ANNOTATED]
    if since:
        # A request that began earlier may commit later.
        start = datetime.fromisoformat(since.split()[0]) - timedelta(seconds=30)
        filters.append(_filter("updated_at", "greater", start.isoformat()))
    fields: tuple[str, ...] = ("updated_at", "total_annotations", "cancelled_annotations")
    fields += ("reviews_accepted", "reviews_rejected")  # Enterprise's
    tasks = _pages(studio, project, filters, 0, page_size=PAGE, include=",".join(["id", *fields]))
    return {task["id"]: " ".join(str(task.get(field)) for field in fields) for task in tasks}


def read_answers(studio: LabelStudio, project: int, ids: Sequence[int]) -> Iterator[Answer]:
    for task in _by_id(studio, project, ids, fields="all"):
        every = sorted(
            task["annotations"],
            key=lambda a: (a["ground_truth"], a["updated_at"], a["id"]),
            reverse=True,
        )
        done, skips = ([a for a in every if a["was_cancelled"] == side] for side in (False, True))
        if every:
            yield Answer(
                task["id"], task["data"], task["overlap"], done, skips, task["predictions"]
            )


def add_to_data(studio: LabelStudio, project: int, task: int, fields: Json) -> None:
    for found in _by_id(studio, project, [task], include="id,data"):
        studio.call("PATCH", f"/api/tasks/{task}", json={"data": found["data"] | fields})


def checked_results(results: Any) -> list[Json]:
    """Label Studio stores whatever an import or a script hands it."""
    if not isinstance(results, list) or not all(
        isinstance(entry, dict) and isinstance(entry.get("value", {}), dict) for entry in results
    ):
        raise LabelError("The annotation is not a list of regions. Label the task again.")
    return results


def _filter(field: str, operator: str, value: object) -> Json:
    # As a "Datetime", a time would lose its zone and put a warning in Label Studio's log.
    kind = "String" if isinstance(value, str) else "Number"
    return {"filter": f"filter:tasks:{field}", "operator": operator, "type": kind, "value": value}


# Not `total_annotations`: an import of predictions that races a submit leaves that count stale.
_ANNOTATED = _filter("annotations_ids", "greater", 0)


def _by_id(
    studio: LabelStudio, project: int, ids: Sequence[int], **params: object
) -> Iterator[Json]:
    for start in range(0, len(ids), CHUNK):
        filters = [_filter("id", "in_list", list(ids[start : start + CHUNK]))]
        yield from _pages(studio, project, filters, 0, page_size=CHUNK, **params)


def _pages(
    studio: LabelStudio, project: int, filters: list[Json], after: int, **params: object
) -> Iterator[Json]:
    """Paged by id, since numbered pages shift when a task is deleted meanwhile."""
    while True:
        page = _page(studio, project, [*filters, _filter("id", "greater", after)], **params)
        yield from page["tasks"]
        if not page["tasks"] or len(page["tasks"]) >= page["total"]:
            return
        after = page["tasks"][-1]["id"]


def _page(studio: LabelStudio, project: int, filters: list[Json], **params: object) -> Json:
    query = {"filters": {"conjunction": "and", "items": filters}, "ordering": ["tasks:id"]}
    # Without `review`, a project that retrieves predictions by itself would call /predict for
    # every task listed.
    params |= {"project": project, "resolve_uri": False, "review": True, "query": json.dumps(query)}
    page: Json = studio.call("GET", "/api/tasks", params=params)
    return page
