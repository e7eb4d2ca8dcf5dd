"""Getting the order and the proposals into Label Studio."""

import time
from collections.abc import Callable, Sequence

from nextlabel.errors import LabelStudioError
from nextlabel.jobs.job import Job
from nextlabel.labelstudio import ranks
from nextlabel.labelstudio.control import Control
from nextlabel.labelstudio.folders import storage_states
from nextlabel.labelstudio.projects import Json
from nextlabel.listing import sync_tasks
from nextlabel.project import Project
from nextlabel.proposals import propose, source
from nextlabel.store.proposals import Proposal
from nextlabel.wiring import SAMPLING
from nextlabel_model.acquisition.batch import Pick
from nextlabel_model.acquisition.shortlist import PINNED

RESERVE = 24
FRESH = 200


def check_order_settings(project: Project, facts: Json) -> None:
    """Label Studio ignores our order without a word when one of these is changed."""
    wanted = {"sampling": SAMPLING, "model_version": _title(project)}
    project.db.set_note("overridden", [name for name in wanted if facts[name] != wanted[name]])


def would_abort_a_sync(job: Job) -> bool:
    """On SQLite, any write can abort a storage sync. So we make none unless annotators do."""
    project = job.project
    states = set() if job.board.is_annotating() else storage_states(project.studio, project.id)
    project.db.set_note("storages", sorted(states))
    return "in_progress" in states


def publish(
    project: Project, control: Control, pins: Sequence[Pick], batch: Sequence[Pick]
) -> None:
    """Put the pins and then the batch at the front of the queue, in as few rows as will do."""
    title = _title(project)
    for task in project.picks.wrongly_ranked():
        ranks.withdraw_rows(project.studio, task, title)
        project.picks.unrank([task])
    queue = [(pick.task, pick.reason) for pick in project.picks.queue()]
    front = _stale_head(pins, [pick for pick in queue if pick[1] in PINNED])
    head = _stale_head(batch, [pick for pick in queue if pick[1] not in PINNED])
    relies = len(head) < len(batch) or not head  # on rows of earlier rounds
    if queue and relies and not ranks.row_ids(project.studio, queue[0][0], title):
        project.picks.unrank_queue()  # someone deleted the predictions
        queue, front, head = [], pins, batch

    # Label Studio says "no tasks" once every ranked task is locked by someone else, even with
    # unranked ones left. Spares, ranked last, keep it from running dry between rounds.
    ranked = {task for task, _ in queue} | {pick.id for pick in (*front, *head)}
    missing = RESERVE + 2 * (project.db.note("members") or 1) - len(ranked)
    spare = [task for task in project.tasks.unranked(missing + len(ranked)) if task not in ranked]
    picks = [*front, *head, *(Pick(task, "spare") for task in spare[: max(missing, 0)])]
    if not picks:
        return
    round = max(int(time.time()), (project.db.note("round_number") or 0) + 1)
    project.db.set_note("round_number", round)
    scores = ranks.pin_scores(len(front), round) + ranks.rank_scores(len(head), round)
    scores += [ranks.LAST] * (len(picks) - len(scores))
    # The order does not wait for proposals: a row carries the newest that there is.
    serving = project.versions.serving()
    drawn = [_stored(project, control, pick.id) if serving else None for pick in picks]
    append_proposals(
        project, title, list(zip((pick.id for pick in picks), scores, drawn, strict=True))
    )
    project.picks.record(zip(picks, scores, (p.version if p else None for p in drawn), strict=True))


def refresh_proposals(project: Project, control: Control, more: Callable[[], bool]) -> bool:
    """Give rank rows the serving version's proposal. Returns whether any are left to do.

    A task opened from the table shows its newest rank row, and Label Studio does not ask the
    backend. Tasks far down the queue keep an older version's proposal.
    """
    version = project.versions.serving()
    stale = [
        pick
        for place, pick in enumerate(project.picks.queue())
        if pick.shown != version and (place < FRESH or None in (pick.shown, version))
    ]
    done, rows = [], []
    for pick in stale:
        shown = _stored(project, control, pick.task, pick.shown) if pick.shown else None
        url = project.tasks.url(pick.task)
        proposal = propose(project, control, version, pick.task, url) if version else None
        # With nothing drawn before or now, the row is right as it is.
        if (proposal and proposal.result) or (pick.shown and (shown is None or shown.result)):
            rows.append((pick.task, pick.score, proposal))
        done.append(pick.task)
        if not more():
            break
    append_proposals(project, _title(project), rows)
    project.picks.mark_shown(done, version)
    return len(done) < len(stale)


def _stale_head(picks: Sequence[Pick], queue: Sequence[tuple[int, str]]) -> Sequence[Pick]:
    """The first picks, which must be appended for the rest to follow as they are."""
    batch = [(pick.id, pick.reason) for pick in picks]
    for count in range(len(batch)):
        moved = {task for task, _ in batch[:count]}
        rest = [pick for pick in queue[: len(batch)] if pick[0] not in moved]
        if rest[: len(batch) - count] == batch[count:]:
            return picks[:count]
    return picks


def _stored(
    project: Project, control: Control, task: int, version: str | None = None
) -> Proposal | None:
    return project.proposals.find(task, source(control, project.tasks.url(task)), version)


def append_proposals(
    project: Project, version: str, rows: Sequence[tuple[int, float | None, Proposal | None]]
) -> None:
    sent = [ranks.Row(task, score, drawn.result if drawn else []) for task, score, drawn in rows]
    try:
        ranks.append_rows(project.studio, project.id, version, sent)
    except LabelStudioError as error:
        # One deleted task fails the whole call.
        if error.status != 400:
            raise
        sync_tasks(project)
        alive = project.tasks.ids()
        ranks.append_rows(project.studio, project.id, version, [r for r in sent if r.task in alive])
    project.proposals.mark_served((task, drawn.version) for task, _, drawn in rows if drawn)


def _title(project: Project) -> str:
    return str((project.wiring or {}).get("title"))
