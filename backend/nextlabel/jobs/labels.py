"""Bringing our copy of the labels up to date with Label Studio."""

import hashlib
import logging
import time
from collections.abc import Callable
from functools import partial

from nextlabel.errors import LabelError
from nextlabel.jobs.corrections import note_correction
from nextlabel.jobs.job import Job
from nextlabel.labelstudio.control import Control, mark_unasked, signature
from nextlabel.labelstudio.files import file_path
from nextlabel.labelstudio.marks import REVIEW, UNUSABLE, ticked
from nextlabel.labelstudio.projects import (
    CHUNK,
    Answer,
    annotation_stamps,
    count_tasks,
    read_answers,
)
from nextlabel.labelstudio.review import Checks, Seen, enterprise_verdict
from nextlabel.models import features
from nextlabel.project import Project
from nextlabel.store.labels import class_digests, label_digest
from nextlabel_model.errors import ImageError
from nextlabel_model.folds import Folds, Traits
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import Projection

log = logging.getLogger(__name__)

SYNC_SECONDS = 8
RELIST_SECONDS = 600


def sync_labels(job: Job, control: Control, projection: Projection) -> set[int]:
    """Newest first, for a few seconds. Returns the tasks whose answers are still to be read."""
    project, known = job.project, job.project.labels.stamps()
    stamps = _stamps(project, known)
    project.labels.remove(known.keys() - stamps.keys())
    outdated = project.labels.outdated(reading := _reading(project, control))
    if (reviewed := _checks(project).reviewed) and not project.db.note("reviewed"):
        project.labels.suspend(reading)
    project.db.set_note("reviewed", reviewed)
    todo = [task for task, stamp in stamps.items() if known.get(task) != stamp or task in outdated]
    todo.sort(key=stamps.__getitem__, reverse=True)
    project.db.set_note("backlog", len(todo) if len(todo) > CHUNK else 0)
    deadline, give_fold = time.monotonic() + SYNC_SECONDS, _fold_giver(project, projection)
    backlog, since = set(todo), _topics_since(project, control, known)
    # Unreadable labels are tried again only in rounds with nothing new: their hosts may be slow.
    todo = todo or project.labels.due_for_retry(CHUNK)
    for answer in read_answers(project.studio, project.id, todo):
        job.progress(f"reading labels, {len(backlog)} to go")
        stamp = stamps[answer.task]
        unasked = [topic for topic in control.topics if stamp <= since[topic]]
        if any(map(enterprise_verdict, answer.annotations)) and not _checks(project).enterprise:
            project.db.set_note("enterprise_reviews", True)
            return sync_labels(job, control, projection)  # the other labels now wait for one too
        try:
            _copy(project, control, answer, (answer.task, stamp, reading), unasked, give_fold)
        except (ImageError, LabelError) as error:
            log.warning("Project %d, task %d: %s", project.id, answer.task, error)
            project.labels.set_aside(answer.task, stamp, reading, str(error))
        backlog.discard(answer.task)
        if time.monotonic() > deadline:
            break
    else:
        backlog.clear()  # any others were deleted meanwhile
    project.db.set_note("backlog", len(backlog))
    return backlog


def _topics_since(project: Project, control: Control, known: dict[int, str]) -> dict[str, str]:
    """For each topic, the stamp of the last answer that was given before the config had it."""
    since = dict.fromkeys(control.topics, max(known.values(), default=""))
    since |= project.db.note("topics") or {}
    project.db.set_note("topics", since)
    return since


def _stamps(project: Project, known: dict[int, str]) -> dict[int, str]:
    """Ask only for recent changes, unless the count shows that others have happened."""
    recent = time.time() < (project.db.note("labels_listed") or 0) + RELIST_SECONDS
    if known and recent and not project.db.note("backlog") and not project.db.note("failure:rank"):
        stamps = known | annotation_stamps(project.studio, project.id, max(known.values()))
        if len(stamps) == count_tasks(project.studio, project.id, annotated=True):
            return stamps
    stamps = annotation_stamps(project.studio, project.id, None)
    project.db.set_note("labels_listed", time.time())
    return stamps


def _checks(project: Project) -> Checks:
    enterprise, waived = (bool(project.db.note(n)) for n in ("enterprise_reviews", "review_waived"))
    control = project.config().marks.get(REVIEW.name)
    return Checks(control, enterprise, project.tuning.agreement, waived)


def _reading(project: Project, control: Control) -> str:
    """Changes whenever labels must be read again."""
    overlap = project.db.note("facts")["maximum_annotations"]
    rules = (
        signature(control),
        _checks(project),
        project.config().marks,
        overlap,
        project.tuning.validation_images,
    )
    return hashlib.sha256(repr(rules).encode()).hexdigest()[:16]


def _copy(
    project: Project,
    control: Control,
    answer: Answer,
    place: tuple[int, str, str],
    unasked: list[str],
    give_fold: Callable[[Frame, list[str]], None],
) -> None:
    flag, checks = project.config().marks.get(UNUSABLE.name), _checks(project)
    flagged = any(ticked(annotation, flag) for annotation in answer.annotations or answer.skips)
    if not answer.annotations and not flagged:
        project.labels.set_aside(*place, None)
        return
    url = control.picture.url(answer.data)
    # Our own copy outlasts a signed address, and a file that is moved.
    kept = project.labels.image(answer.task, url)
    frame = project.frame(kept) if kept else project.fetch_frame(url, keep=True)
    if flagged:
        first = answer.annotations[0]["id"] if answer.annotations else None
        project.labels.put(*place, "unusable", first, url, frame, {}, None)
        return
    results, truths, classes, seen = {}, {}, {}, {}
    for annotation in checks.candidates(answer):
        id = annotation["id"]
        results[id] = mark_unasked(annotation["result"] or [], unasked)
        truths[id] = control.read(results[id], frame.size)
        classes[id] = class_digests(control.task, truths[id])
        before, drawing = project.reviews.seen(id), label_digest(frame.key, classes[id])
        seen[id] = checks.see(annotation, drawing, Seen(*before) if before else None)
        if checks.control:
            project.reviews.set_seen(id, seen[id])
    state, annotation = checks.settle(control.task, answer, truths, seen)
    id = annotation["id"]
    if state == "verified":
        names = (
            str(answer.task),
            file_path(url),
            project.arrivals.facts(answer.task).get("source", ""),
        )
        project.labels.reserve(answer.task, frame.key if project.tuning.reserves(*names) else None)
        give_fold(frame, sorted(classes[id]))
    note_correction(project, control, answer, annotation, truths[id], frame.size)
    project.labels.put(*place, state, id, url, frame, classes[id], results[id])


def _fold_giver(project: Project, projection: Projection) -> Callable[[Frame, list[str]], None]:
    cache = features(project.settings)
    folds = Folds(partial(cache.cached_grid, projection=projection))

    def give_fold(frame: Frame, classes: list[str]) -> None:
        if not folds.given:
            for image, facts in project.labels.folds().items():
                folds.note(image, *facts)
        if frame.key not in folds.given:
            traits = Traits.of(cache.read(frame, projection).grid)
            fold = folds.give(frame.key, classes, reserved=frame.key in project.labels.reserved())
            project.labels.set_fold(frame.key, fold, classes, traits)

    return give_fold
