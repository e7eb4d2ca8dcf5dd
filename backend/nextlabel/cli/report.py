"""A project's status and the doctor's findings, for people."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from nextlabel.store.labels import WAITING


def print_status(status: dict[str, Any]) -> None:
    tasks, labels, queue = status["tasks"], status["labels"], status["queue"]
    age = queue["seconds_since_round"]
    lines = {
        f"Project {status['project']}": ["connected" if status["connected"] else "not connected"],
        "Owner": [status["owner"]] if status["owner"] else [],
        "Tasks": ["{total:,} in all, {read:,} read, {unreadable:,} unreadable".format(**tasks)],
        "Labels": [
            "{verified:,} verified ({with_objects:,} with objects), {skipped:,} skipped, "
            "{unusable:,} flagged unusable, {unreadable:,} unreadable".format(**labels),
            ", ".join(
                f"{labels[s]:,} waiting for {what}" for s, what in WAITING.items() if labels[s]
            )
            or "0 waiting for a second person",
        ],
        "Budget": _budget(status["budget"]) if status["budget"] else [],
        "Queue": [f"{queue['ranked']:,} ranked" + (f", checked {age:,.0f} s ago" if age else "")],
        "Next": [_pick(pick) for pick in queue["next"][:5]],
        "Cameras": list(map(_camera, status["cameras"])),
        "Versions": [_version(version) for version in reversed(status["versions"])],
        "Corrections": _corrections(status["corrections"] or {}),
        "Running": [f"{job}: {doing}" for job, doing in status["running"].items()],
        "Waiting": [f"{what}: for {why}" for what, why in status["waiting"].items()],
        "Alerts": status["alerts"],
    }
    print_lines(lines)


def print_versions(versions: Sequence[dict[str, Any]]) -> None:
    lines = {version["name"]: _lineage(version) for version in reversed(versions)}
    print_lines(lines or {"No version yet": ["`nextlabel status` says what the first waits for."]})


def print_lines(lines: Mapping[str, Sequence[str]]) -> None:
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
    return ("task {task}: {reason}" + detail + " ({note})" * bool(pick["note"])).format(**pick)


def _camera(camera: dict[str, Any]) -> str:
    line = "{camera}: {frames:,} frames, {dropped:,} dropped, {sent:,} sent"
    line += ", {discarded:,} discarded" * bool(camera["discarded"])
    line += ", with {version}" if camera["version"] else ", with no model"
    return (line + "; heard {seconds_since_heard:,.0f} s ago").format(**camera)


def _corrections(rates: Mapping[str, Any]) -> list[str]:
    line = "{rate:.0%} ({low:.0%} to {high:.0%}) on the last {labels} of the "
    picks = {"random": "random picks, a fair sample", "picked": "others, no fair sample"}
    return [line.format(**rates[kind]) + what for kind, what in picks.items() if rates.get(kind)]


def _version(version: dict[str, Any]) -> str:
    parts = [
        f"{version['name']} {version['learner']}",
        f"trained on {version['labels']:,} label(s)",
    ]
    if version["score"] is not None:
        parts.append("{metric} {score:.2f} on {positives} with objects".format(**version))
    state = version["state"]
    if not version["promoted"]:
        state += f": {version['reason']}"
    elif not version["validated"]:
        state += ", unvalidated"
    return ", ".join([*parts, state])


def _synthetic(version: dict[str, Any]) -> str:
    if not version["synthetic"]:
        return ""
    score = version["synthetic_score"]
    drawn = "and {drawn:,} synthetic images from {source}".format(**version["synthetic"])
    return drawn + ("" if score is None else f"; {version['metric']} {score:.2f} on others of them")


def _lineage(version: dict[str, Any]) -> list[str]:
    parent = f" from {version['parent']}" if version["parent"] else ""
    head = "{state}: {learner}{0}, {created}, {labels:,} labels".format(parent, **version)
    scores = ", ".join(f"{name} {score:.2f}" for name, score in version["by_class"].items())
    plant = ["misses {missed} of {defective} defective frames"] * bool(version["defective"])
    if version["good"]:
        plant.append(
            "false alarms on {false_alarms} of {good} good frames "
            "({false_alarms_per_1000:.0f} per 1,000)"
        )
    lines = [
        head
        + f" and {version['held_out']:,} held out" * bool(version["held_out"])
        + ", weights pruned" * version["pruned"],
        scores
        and version["score"] is not None
        and f"{version['metric']} {version['score']:.2f}: {scores}",
        _synthetic(version),
        "; ".join(plant).format(**version),
        f"{'promoted' if version['promoted'] else 'rejected'}: {version['reason']}",
    ]
    return [line for line in lines if line]
