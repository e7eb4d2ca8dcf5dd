"""Each project's status, for Prometheus."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from nextlabel.jobs.alerts import ALERTS
from nextlabel.settings import Settings
from nextlabel.status import every_status
from nextlabel.store.labels import STATES

GAUGES = {
    "tasks": ("Tasks, by how far their images have been read", "state"),
    "labels": ("Answered tasks", "state"),
    "queue_ranked": ("Unanswered tasks that have a rank",),
    "round_age_seconds": ("The time since the last round",),
    "job_running": ("1 while a job runs", "job_name"),
    "alert": ("1 while an alert holds", "alert"),
    "problems": ("All that `status` lists as alerts",),
    "serving_version": ("The number of the version that serves",),
    "held": ("1 from a rollback until its release",),
    "validation_score": ("The serving version's, when it was promoted",),
    "validation_class_score": ("The same for each class", "class"),
    "missed_ratio": ("The share of defective validation frames that it passed",),
    "false_alarm_ratio": ("The share of good validation frames that it stopped",),
    "correction_ratio": ("How much annotators changed recent proposals", "picks"),
}


def measure(settings: Settings) -> bytes:
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(name, meaning, ["project", *labels], "nextlabel", registry=registry)
        for name, (meaning, *labels) in GAUGES.items()
    }
    statuses, damaged = every_status(settings)
    for status in statuses:
        for name, *labels, value in _values(status) if status["connected"] else ():
            if value is not None:
                gauges[name].labels(status["project"], *labels).set(value)
    for id in damaged:
        gauges["problems"].labels(id).set(1)
        gauges["alert"].labels(id, "damaged").set(1)
    return generate_latest(registry)


def _values(status: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    yield from (("tasks", *pair) for pair in status["tasks"].items())
    yield from (("labels", state, status["labels"][state]) for state in STATES)
    yield "queue_ranked", status["queue"]["ranked"]
    yield "round_age_seconds", status["queue"]["seconds_since_round"]
    yield from (("job_running", job, job in status["running"]) for job in ("read", "rank", "train"))
    yield from (("alert", name, name in status["raised"]) for name in ALERTS)
    yield "problems", len(status["alerts"])
    yield "held", status["held"]
    for picks in ("random", "picked"):
        if rate := (status["corrections"] or {}).get(picks):
            yield "correction_ratio", picks, rate["rate"]
    for version in status["versions"]:
        if version["name"] == status["serving"]:
            yield "serving_version", int(version["name"][1:])
            yield "validation_score", version["score"]
            yield from (("validation_class_score", *pair) for pair in version["by_class"].items())
            for name, part, whole in (
                ("missed", "missed", "defective"),
                ("false_alarm", "false_alarms", "good"),
            ):
                yield f"{name}_ratio", version[part] / version[whole] if version[whole] else None
