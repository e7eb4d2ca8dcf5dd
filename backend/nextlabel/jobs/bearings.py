"""How a round looks at the pool: how finely, and through which network."""

from collections.abc import Sequence
from contextlib import suppress

from nextlabel.jobs.synthetic import open_source
from nextlabel.models import load_version
from nextlabel.project import Project
from nextlabel.schedule import FEW_LABELS
from nextlabel_model.errors import DatasetError
from nextlabel_model.frames import Example
from nextlabel_model.learners.finetuned import Finetuned
from nextlabel_model.learners.view import finest_patch

LOOKED_AT = 10  # the first labels with objects say whether those are thin lines


def note_synthetic(project: Project) -> None:
    """So that `status` goes by the backend's settings, and not by its own."""
    tuning, task = project.tuning, project.config().control.task
    wanted = tuning.synthetic and {"source": tuning.synthetic, "count": tuning.synthetic_count}
    if wanted != project.db.note("synthetic"):
        project.db.set_note("synthetic", wanted)
        with suppress(DatasetError):  # the train job reports it
            if source := open_source(project):
                project.db.set_note("finest_patch", finest_patch(task, source.sample()))


def note_thin_lines(project: Project, examples: Sequence[Example]) -> bool:
    """Returns whether images must be read more finely than so far."""
    drawn = [example for example in examples if example.present]
    if project.db.note("finest_patch") or project.db.note("thickness_seen") in (
        LOOKED_AT,
        len(drawn),
    ):
        return False
    finest = finest_patch(project.config().control.task, drawn[:LOOKED_AT])
    project.db.set_note("thickness_seen", min(len(drawn), LOOKED_AT))
    project.db.set_note("finest_patch", finest)
    return bool(finest)


def guide(project: Project, labels: int) -> Finetuned | None:
    """While real labels are few, a network that synthetic data has taught ranks the pool."""
    name = project.versions.serving()
    if (
        not name
        or labels >= FEW_LABELS
        or not project.versions.summary(name)["settings"].get("synthetic")
    ):
        return None
    network = load_version(project, name)
    fits = network.task == project.config().control.task
    return network if isinstance(network, Finetuned) and fits else None
