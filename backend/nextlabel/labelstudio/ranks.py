"""Ordering Label Studio's queue with prediction rows.

With uncertainty sampling, the next task is the one with the lowest score among the rows whose
version is the backend's title. Rows are only ever appended: deleting one that someone has open
makes Label Studio refuse their submit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from nextlabel.errors import LabelStudioError
from nextlabel.labelstudio.client import LabelStudio
from nextlabel.labelstudio.projects import Json

LAST = 1.0


@dataclass(frozen=True)
class Row:
    task: int
    score: float | None
    result: list[Json]


def rank_scores(count: int, round: int) -> list[float]:
    """Rising scores, all below those of any earlier round.

    A round's number is a Unix time, so that a restored or wiped data directory still publishes
    ahead of the rows that Label Studio holds.
    """
    return [LAST - (round - place / count) / 2**32 for place in range(count)]


def pin_scores(count: int, round: int) -> list[float]:
    """Below the ranks of later rounds too, so that pins are not published again with each."""
    return [score / 8 for score in rank_scores(count, round)]


def append_rows(studio: LabelStudio, project: int, version: str, rows: Sequence[Row]) -> None:
    if not rows:
        return
    body = [
        {"task": row.task, "model_version": version, "score": row.score, "result": row.result}
        for row in rows
    ]
    created = studio.call("POST", f"/api/projects/{project}/import/predictions", json=body)
    if created["created"] != len(rows):
        raise LabelStudioError(
            f"Label Studio kept {created['created']} of {len(rows)} predictions. That happens "
            "when the labelling config has just changed; if it goes on, see Label Studio's log."
        )


def row_ids(studio: LabelStudio, task: int, version: str) -> list[int]:
    try:
        rows = studio.call("GET", "/api/predictions", params={"task": task})
    except LabelStudioError as error:
        if error.status == 400:  # the task is gone
            return []
        raise
    return [row["id"] for row in rows if row["model_version"] == version]


def withdraw_rows(studio: LabelStudio, task: int, version: str) -> None:
    """Any ranked task comes before any other, so only another version name demotes one."""
    for id in row_ids(studio, task, version):
        body = {"model_version": f"{version} withdrawn"}
        studio.call("PATCH", f"/api/predictions/{id}", json=body)
