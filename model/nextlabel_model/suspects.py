"""The labels most likely to be wrong, by the heads that never saw them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from heapq import nlargest

from nextlabel_model.comparison import change
from nextlabel_model.frames import Example
from nextlabel_model.learners.learner import Learner
from nextlabel_model.tasks.task import Objection

COMMON = 0.1  # an objection that is raised as often as that share of the labels says nothing
MARGIN = 2  # so that a small lead over a strong, common objection stays small


def doubt_in(learner: Learner, example: Example) -> float:
    """For a label that it has not seen: how much of it, and how surely, it would draw otherwise."""
    task, output, truth = learner.task, learner.predict(example.frame), example.truth()
    differs = change(task, task.accept(task.propose(output, learner.thresholds)), truth)
    return float(differs + max([0, *(o.strength for o in task.objections(output, truth))])) / 2


def suspicions(
    learner: Learner, examples: Sequence[Example], tick: Callable[[], None] = lambda: None
) -> list[Objection | None]:
    """Each label's weightiest objection. Its strength is what it has over the common ones.

    Where annotators leave out many red cells, one more is no news, but a left-out white cell is.
    """
    raised, alike = [], defaultdict(list)
    for example in examples:
        tick()
        output = learner.predict(example.frame, example.fold)
        raised.append(
            [o for o in learner.task.objections(output, example.truth()) if o.strength > 0]
        )
        for kind, channel, strength in raised[-1]:
            alike[kind, channel].append(strength)
    count = max(round(COMMON * len(examples)), 3)
    usual = {key: nlargest(count, [*own, *[0] * count])[-1] for key, own in alike.items()}

    def weighed(objection: Objection) -> Objection:
        common = usual[objection.kind, objection.channel]
        lead = (objection.strength - common) / (1 + MARGIN - common) * (1 + MARGIN)
        return objection._replace(strength=float(lead))

    return [max(map(weighed, own), key=lambda o: o.strength, default=None) for own in raised]
