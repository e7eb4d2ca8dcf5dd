"""A project's budget of labels: how it begins, and whether the rest is worth spending."""

from typing import Any

from nextlabel.project import Project
from nextlabel.store.labels import WAITING

START_PART = 10


def random_start_left(budget: int | None, labels: int) -> int:
    """How many more labels the random set needs, which is the budget's first tenth."""
    return max((budget or 0) // START_PART - labels, 0)


def budget_status(project: Project) -> dict[str, Any] | None:
    """By the budget that the last round ran with: `status` may have other settings."""
    if not (total := project.db.note("budget")):
        return None
    labels = sum(map(project.labels.counts().__getitem__, ("verified", *WAITING)))
    return {
        "total": total,
        "spent": labels,
        "left": max(total - labels, 0),
        "random_start_left": random_start_left(total, labels),
        "forecast": project.db.note("forecast"),
    }
