"""The rank job: one round of the loop."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from nextlabel.budget import random_start_left
from nextlabel.jobs.bearings import guide, note_synthetic, note_thin_lines
from nextlabel.jobs.drift import watch_for_drift
from nextlabel.jobs.job import Job
from nextlabel.jobs.labels import sync_labels
from nextlabel.jobs.mending import read_again_if_cleared, retire_if_damaged
from nextlabel.jobs.promote import offer
from nextlabel.jobs.publish import (
    check_order_settings,
    publish,
    refresh_proposals,
    would_abort_a_sync,
)
from nextlabel.jobs.review import update_tabs, weigh_waiting
from nextlabel.labelstudio.projects import count_tasks
from nextlabel.models import features, read_projection
from nextlabel.phrases import phrases_are_stale, phrases_fault, takes_phrases
from nextlabel.project import Project
from nextlabel.schedule import changed_labels, lacks_first_version, training_waits_for
from nextlabel.settings import MAX_BATCH
from nextlabel.store.labels import WAITING, Label
from nextlabel.store.versions import Manifest, Versions, labels_known_to, made_for
from nextlabel_model.acquisition.amount import Amount
from nextlabel_model.acquisition.batch import Pick, Quota
from nextlabel_model.acquisition.strategy import Strategy
from nextlabel_model.doubts import Aside
from nextlabel_model.frames import Example
from nextlabel_model.learners.features import Projection
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.loop import Loop
from nextlabel_model.tasks import Task
from nextlabel_model.trial import Trial

log = logging.getLogger(__name__)

SCOUT_LABELS, SCOUT_GROWTH = 3, 0.1
COVERED = 100  # the pins that other picks are kept away from
MAPPED = 24  # the picks whose doubts the dashboard draws


@dataclass
class _Memory:
    """What this worker keeps of a project between rounds. Losing it costs only time."""

    loop: Loop
    offered: tuple[str | None, dict[int, str]] | None = None
    """What served after the scout was last offered, and the labels that it had then."""


_memories: LRUCache[str, _Memory] = LRUCache(16)


def rank(job: Job) -> None:
    project, began = job.project, time.time()
    job.progress("reading labels")
    check_order_settings(project, project.refresh())
    config, projection = project.config(), read_projection(project.directory)
    control = config.control
    retire_if_damaged(project)
    project.db.set_note("task", control.task.describe())
    project.db.set_note("unserved", list(config.unserved))
    project.db.set_note("budget", project.tuning.budget)
    project.db.set_note("phrases_fault", phrases_fault(project))
    if phrases_are_stale(project) or project.db.note("failure:phrases"):
        job.ask("phrases")
    note_synthetic(project)
    if lacks_first_version(project) and not project.labels.stamps():
        job.ask("train")
        if not project.db.note("failure:train") and not count_tasks(
            project.studio, project.id, annotated=True
        ):
            return  # an expert's few labels must not go to picks that no model has made
    if projection is None:
        return  # the list job asks again once it has read the first images
    read_again_if_cleared(job, projection)
    memory = _memory(project, control.task, projection)
    loop = memory.loop

    backlog = sync_labels(job, control, projection)
    labels = project.labels.verified()
    examples = project.examples(labels, control)
    waiting, flagged = (
        [example.frame for example in project.examples(project.labels.having(*states), control)]
        for states in (WAITING, ["unusable"])
    )
    read = project.tasks.counts()["read"]
    images = project.tasks.pool(projection.key)
    pins = [pin for pin in project.pins.waiting() if pin.task not in backlog]
    pool = {image.task: project.frame(image) for image in images if image.task not in backlog}
    pinned = [pool.pop(pin.task) for pin in pins if pin.task in pool]

    job.progress("fitting the scout")
    if note_thin_lines(project, examples):
        job.ask("list")
    loop.go_by(guide(project, len(labels)))
    refitted = loop.learn(examples)
    loop.set_aside(Aside([*pinned[:COVERED], *waiting], flagged))
    loop.convene()
    job.progress("scoring the pool")
    # After new labels the queue comes first. The rest of the pool is swept while nobody waits.
    unscored = loop.score(pool, _spare_time(job, 0.5, 0.5 if refitted else 20))
    quota = _quota(project, len(pool), len(labels) + len(waiting))
    batch = loop.select(pool, quota, project.picks.history())
    if would_abort_a_sync(job):
        return  # reading the new images starts another round
    ran_dry = not project.picks.queue()
    publish(project, control, [Pick(pin.task, pin.reason) for pin in pins], batch)
    _note_round(project, began, read, ran_dry=ran_dry)

    update_tabs(project)
    maps = {pick.id: loop.doubt_map(pool[pick.id]) for pick in batch[:MAPPED]}
    project.picks.set_doubt_maps({task: own for task, own in maps.items() if own is not None})
    _offer_scout(job, memory, labels, examples)
    watch_for_drift(project, projection)
    if training_waits_for(project, labels) is None:
        job.ask("train")
    job.progress("drawing proposals")
    undrawn = refresh_proposals(project, control, _spare_time(job, 1, 10))
    unweighed = weigh_waiting(project, control, loop.scout, _spare_time(job, 0.5, 10))
    if backlog or unscored or undrawn or unweighed:
        job.ask("rank")


def _note_round(project: Project, began: float, read: int, *, ran_dry: bool) -> None:
    now, last = time.time(), project.db.note("round")
    answers = sum(project.labels.counts().values())
    idle_since = last["idle_since"] if last and last["answers"] == answers and not ran_dry else now
    round = {
        "began": began,
        "time": now,
        "answers": answers,
        "read": read,
        "idle_since": idle_since,
    }
    project.db.set_note("round", round)


def _memory(project: Project, task: Task, projection: Projection) -> _Memory:
    memory = _memories.get(project.key)
    if not memory or (memory.loop.task, memory.loop.projection.key) != (task, projection.key):
        seed, strategy = project.tuning.seed, Strategy.parse(project.tuning.strategy)
        loop = Loop(task, features(project.settings), projection, seed, strategy)
        memory = _memories[project.key] = _Memory(loop)
    return memory


def _quota(project: Project, pool: int, labels: int) -> Quota:
    tuning, members = project.tuning, project.db.note("members") or 1
    size = min(Amount.parse(tuning.batch_size).of(pool), MAX_BATCH)
    start = random_start_left(tuning.budget, labels)
    return tuning.quota(max(size, min(members + 1, 4 * size)), start)


def _spare_time(job: Job, least: float, most: float) -> Callable[[], bool]:
    """True for `least` seconds, and then until a round is waiting or `most` have passed."""
    began = time.monotonic()

    def more() -> bool:
        spent = time.monotonic() - began
        return spent < least or (spent < most and not job.board.waiting("rank"))

    return more


def _offer_scout(job: Job, memory: _Memory, labels: list[Label], examples: list[Example]) -> None:
    """The scout pre-annotates until a fine-tuned model does. From then on it must prove better,
    which the train job looks into."""
    versions, scout = job.project.versions, memory.loop.scout
    if versions.pointer().held:
        return
    serving = versions.manifest(name) if (name := versions.serving()) else None
    task = memory.loop.task
    if serving and serving["learner"] == Finetuned.name:
        # After a label is added it serves on, until its successor has learned the new one.
        if task.extends(serving):
            return
        serving = None
    if serving and not made_for(serving, task.describe()):
        serving = None
    if scout is None:
        if name and not job.project.db.note("backlog") and not takes_phrases(job.project):
            versions.retire(name)  # every object that it learned from has been withdrawn
            log.info(
                "Project %d: %s is retired, since no verified label bears it out.",
                job.project.id,
                name,
            )
        return
    offered = memory.offered
    known = offered[1] if offered and offered[0] == name else _last_learned(versions, serving)
    now = {label.task: label.digest for label in labels}
    urgent = serving is None or not known.items() <= now.items()  # nothing serves, or a withdrawal
    needed = 1 if urgent else max(SCOUT_LABELS, SCOUT_GROWTH * len(known))
    # An import is judged whole. Bit by bit, wrong labels would each time pass as no worse.
    importing = serving is not None and job.project.db.note("backlog")
    if changed_labels(known, labels) >= needed and not importing:
        job.progress("validating the scout")
        offer(job.project, Trial(examples), scout, labels)
        memory.offered = versions.serving(), now


def _last_learned(versions: Versions, serving: Manifest | None) -> dict[int, str]:
    """Of a scout that was rolled back, too, or a release would bring it straight back."""
    newest = serving and next(versions.newest_first("scout"), None)
    withdrawn = newest and newest["name"] in versions.pointer().withdrawn
    return labels_known_to(newest if withdrawn else serving)
