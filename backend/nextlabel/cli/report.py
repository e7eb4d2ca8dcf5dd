"""A project's status and the doctor's findings, for people."""

from collections.abc import Iterable
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_status(status: dict[str, Any]) -> None:
    tasks, labels, queue = status["tasks"], status["labels"], status["queue"]
    age = queue["seconds_since_round"]
    lines = {
        f"Project {status['project']}": ["connected" if status["connected"] else "not connected"],
        "Tasks": ["{total:,} in all, {read:,} read, {unreadable:,} unreadable".format(**tasks)],
        "Labels": [
            "{verified:,} verified ({with_objects:,} with objects), {skipped:,} skipped, "
            "{unusable:,} unusable".format(**labels)
        ],
        "Budget": _budget(status["budget"]) if status["budget"] else [],
        "Queue": [f"{queue['ranked']:,} ranked" + (f", checked {age:,.0f} s ago" if age else "")],
        "Next": [_pick(pick) for pick in queue["next"][:5]],
        "Versions": [_version(v, status["serving"]) for v in reversed(status["versions"])],
        "Running": [f"{job}: {doing}" for job, doing in status["running"].items()],
        "Waiting": [f"{what}: for {why}" for what, why in status["waiting"].items()],
        "Alerts": status["alerts"],
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for title, texts in lines.items():
        for place, text in enumerate(texts):
            style = "yellow" * (title == "Alerts")
            table.add_row("" if place else title, _printable(text), style=style)
    Console(markup=False, emoji=False, highlight=False).print(table)


def print_findings(findings: Iterable[tuple[str, str, str]]) -> bool:
    """Each as it comes. Returns whether any failed."""
    styles, failed = {"ok": "green", "note": "yellow", "failed": "red", "skipped": "dim"}, False
    for check, state, text in findings:
        line = Text.assemble(
            (f"{state:9}", styles[state]), (f"{check:22} ", "bold"), _printable(text)
        )
        # Unwrapped, so that a command in it can be pasted.
        Console(soft_wrap=True).print(line)
        failed |= state == "failed"
    return failed


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _budget(budget: dict[str, Any]) -> list[str]:
    lines = ["{spent:,} of {total:,} labels spent, {left:,} left".format(**budget)]
    if start := budget["random_start_left"]:
        lines.append(f"The next {start:,} are random: they end the starting set")
    if not budget["left"]:
        lines.append("It is used up. The queue goes on, for as long as anyone labels")
    if not (curve := budget["forecast"]):
        return [*lines, "A forecast follows each training run, from 12 labels with objects on"]
    points = zip(curve["scores"], curve["labels"], strict=True)
    return [
        *lines,
        f"The scout's {curve['metric']}: " + ", ".join(f"{s:.2f} with {n:,}" for s, n in points),
        "100 more labels should bring {gain:+.3f} ({low:+.3f} to {high:+.3f})".format(**curve),
        *["More labels have stopped helping it: twice as many would bring under 0.005"]
        * curve["flat"],
    ]


def _pick(pick: dict[str, Any]) -> str:
    detail = " ({uncertainty:.2f}, kind {kind})" if pick["uncertainty"] is not None else ""
    return ("task {task}: {reason}" + detail).format(**pick)


def _version(version: dict[str, Any], serving: str | None) -> str:
    state = "serving" if version["name"] == serving else "replaced"
    parts = [f"{version['name']} {version['learner']}", f"trained on {version['labels']:,} labels"]
    if version["score"] is not None:
        parts.append("{metric} {score:.2f} on {positives} with objects".format(**version))
    if not version["promoted"]:
        state = f"rejected: {version['reason']}"
    elif not version["validated"]:
        state += ", unvalidated"
    return ", ".join([*parts, state])
