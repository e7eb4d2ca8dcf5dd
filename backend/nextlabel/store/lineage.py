"""Which earlier weights a training run may start from."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from nextlabel.store.labels import Label, label_digest
from nextlabel.store.versions import Manifest, Versions, made_for
from nextlabel_model.folds import VALIDATION


def warm_starts(
    versions: Versions, labels: Sequence[Label]
) -> Iterator[tuple[Manifest, list[str]]]:
    """Fine-tuned versions, best first, each with today's names for its classes.

    None has seen a label that was since withdrawn; a version trains on all that its parent did,
    so its own list settles that. The last promoted one is best. Where that is ruled out rejected
    ones count too, so that runs add up until one of them is good enough.
    """
    current = {label.digest for label in labels if label.fold != VALIDATION}
    withdrawn = versions.pointer().withdrawn

    def usable() -> Iterator[Manifest]:
        names = filter(versions.has_weights, reversed(versions.names()))
        manifests = (versions.manifest(name) for name in names if name not in withdrawn)
        return (manifest for manifest in manifests if manifest["learner"] == "finetuned")

    promoted = (manifest for manifest in usable() if manifest["verdict"]["promoted"])
    for manifest in chain(islice(promoted, 1), usable()):
        renamed = _renamed(manifest, labels)
        if all(
            label_digest(old["image"], {renamed.get(c, c): at for c, at in old["classes"].items()})
            in current
            for old in manifest["trained_on"]
        ):
            # The new name may have been in the config already, with nothing learned under it.
            names = dict.fromkeys(renamed.values(), "") | renamed
            yield manifest, [names.get(name, name) for name in manifest["classes"]]


def first_version(versions: Versions, task: Manifest, synthetic: Manifest) -> str | None:
    """The one that that synthetic source alone has trained, for that task."""
    withdrawn = versions.pointer().withdrawn
    for name in reversed(versions.names()):
        summary = versions.summary(name)
        own = summary["figures"].get("made_from") == synthetic and made_for(summary, task)
        if own and name not in withdrawn and versions.has_weights(name):
            return name
    return None


def _renamed(manifest: Manifest, labels: Sequence[Label]) -> dict[str, str]:
    """Old names to new. Label Studio records no renaming, but the regions stay where they were."""
    now = {label.task: label.classes for label in labels}
    in_use = {name for label in labels for name in label.classes}
    learned = {name for old in manifest["trained_on"] for name in old["classes"]}
    heirs = dict.fromkeys(sorted(learned - in_use), in_use - learned)
    for old in manifest["trained_on"]:
        for name in heirs.keys() & old["classes"]:
            drawn = now.get(old["task"], {}).items()
            heirs[name] = heirs[name] & {new for new, at in drawn if at == old["classes"][name]}
    renamed: dict[str, str] = {}
    for name, candidates in heirs.items():
        if free := candidates - set(renamed.values()):
            renamed[name] = min(free)
    return renamed
