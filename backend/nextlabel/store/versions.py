"""Immutable versions, and the pointer to the one that serves."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from nextlabel.errors import DamagedProject, NextlabelError
from nextlabel.store.labels import Label
from nextlabel_model.files import write_whole
from nextlabel_model.promotion import Verdict

FORMAT = 1
KEPT_REJECTED, RECENT = 2, 10
Manifest = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    description: Mapping[str, Any]
    weights: Mapping[str, NDArray[Any]]
    seed: int
    parent: str | None
    """The version whose weights it started from."""
    trained_on: Sequence[Label]
    held_out: Sequence[Label]


@dataclass(frozen=True)
class Pointer:
    serving: str | None = None
    held: bool = False
    """Since a rollback."""
    next: str | None = None
    """The version that has passed its test meanwhile, and serves on release."""
    withdrawn: Sequence[str] = ()
    """Versions that were rolled back from. No training builds on them."""


@dataclass(frozen=True)
class Versions:
    directory: Path

    def names(self) -> list[str]:
        """Oldest first."""
        names = (path.name for path in self.directory.glob("v*") if path.name[1:].isdecimal())
        return sorted(names, key=lambda name: int(name[1:]))

    def recent(self, count: int | None, serving: str | None) -> list[str]:
        """The last of `names`, and the one that serves."""
        names = self.names()
        shown = {*(names[-count:] if count else names), serving}
        return [name for name in names if name in shown]

    def serving(self) -> str | None:
        return self.pointer().serving

    def pointer(self) -> Pointer:
        path = self.directory / "serving.json"
        with _naming_damage(path):
            return Pointer(**json.loads(path.read_bytes())) if path.exists() else Pointer()

    def manifest(self, name: str) -> Manifest:
        return _cached_manifest(self.directory / name)

    def newest_first(self, learner: str) -> Iterator[Manifest]:
        manifests = map(self.manifest, reversed(self.names()))
        return (manifest for manifest in manifests if manifest["learner"] == learner)

    def summary(self, name: str) -> Manifest:
        """Its manifest, with counts in place of the lists of labels."""
        with _naming_damage(path := self.directory / name / "manifest.json"):
            written = path.stat().st_mtime_ns  # so that every process sees damage alike
        return _cached_summary(path.parent, written)

    def has_weights(self, name: str) -> bool:
        return (self.directory / name / "weights.safetensors").exists()

    def is_damaged(self, name: str) -> bool:
        """Whether its weights are gone, or of another length than their header says."""
        try:
            with safe_open(self.directory / name / "weights.safetensors", "numpy"):
                return False
        except (FileNotFoundError, SafetensorError):
            return True

    def weights(self, name: str) -> dict[str, NDArray[Any]]:
        return read_weights(self.directory / name)

    def add(self, candidate: Candidate, verdict: Verdict, compared_with: str | None) -> str | None:
        """Store a version, and serve it if the verdict says so.

        If `compared_with` no longer serves, the verdict is out of date: nothing is stored, and the
        answer is None.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        with self._swap() as (pointer, point):
            if pointer.serving != compared_with:
                return None
            name = f"v{max((int(name[1:]) for name in self.names()), default=0) + 1}"
            manifest = {
                "format": FORMAT,
                "name": name,
                "created": datetime.now(UTC).isoformat(timespec="seconds"),
                **candidate.description,
                "seed": candidate.seed,
                "parent": candidate.parent,
                "verdict": asdict(verdict) | {"compared_with": compared_with},
                "trained_on": _listed(candidate.trained_on),
                "held_out": _listed(candidate.held_out),
            }
            # Under one name, so that what a killed job has left goes with the next version.
            shutil.rmtree(draft := self.directory / ".draft", ignore_errors=True)
            write_whole(draft / "weights.safetensors", save(dict(candidate.weights)))
            write_whole(draft / "manifest.json", json.dumps(manifest, indent=1).encode())
            draft.rename(self.directory / name)
            if verdict.promoted and pointer.held:
                point(replace(pointer, next=name))
            elif verdict.promoted:
                point(replace(pointer, serving=name))
        return name

    def retire(self, name: str) -> None:
        """Serve nothing, if that version still serves and is not held."""
        with self._swap() as (pointer, point):
            if pointer.serving == name and not pointer.held:
                point(replace(pointer, serving=None))

    def hold(self, choose: Callable[[Pointer], str]) -> str:
        """Serve the chosen version until `release`."""
        with self._swap() as (pointer, point):
            name, names = choose(pointer), self.names()
            withdrawn = {*pointer.withdrawn, *names[names.index(name) :]} - {name}
            point(Pointer(name, True, None, sorted(withdrawn)))
        return name

    def release(self) -> Pointer:
        """Returns the pointer as it was."""
        with self._swap() as (pointer, point):
            point(Pointer(pointer.next or pointer.serving, withdrawn=pointer.withdrawn))
        return pointer

    def prune(self, keep: int) -> None:
        """Delete old weights. Those stay of each learner's newest `keep` promoted versions, and of
        its newest two rejected ones, which training may build on; and of the newest that synthetic
        data alone has trained."""
        with self._swap() as (pointer, _):
            newer: Counter[tuple[str, bool]] = Counter()
            first_is_kept = False
            for name in filter(self.has_weights, reversed(self.names())):
                summary = self.summary(name)
                good = summary["verdict"]["promoted"] and name not in pointer.withdrawn
                newer[kind := (summary["learner"], good)] += 1
                old = newer[kind] > (keep if good else KEPT_REJECTED)
                if "made_from" in summary["figures"]:
                    old, first_is_kept = old and first_is_kept, True
                if old and name not in (pointer.serving, pointer.next):
                    (self.directory / name / "weights.safetensors").unlink()

    def check(self) -> None:
        """Raise unless every manifest can be read, and the weights that serve."""
        for name in self.names():
            read_manifest(self.directory / name)
        if (serving := self.serving()) and self.is_damaged(serving):
            raise _damaged(self.directory / serving / "weights.safetensors")

    def copy_to(self, directory: Path) -> None:
        """Nothing is promoted or pruned meanwhile."""
        if self.directory.exists():
            with self._swap():
                shutil.copytree(self.directory, directory, ignore=shutil.ignore_patterns(".*"))

    @contextmanager
    def _swap(self) -> Iterator[tuple[Pointer, Callable[[Pointer], None]]]:
        """The one way to move the pointer: nobody else can between this look and the move."""

        def point(pointer: Pointer) -> None:
            write_whole(self.directory / "serving.json", json.dumps(asdict(pointer)).encode())

        with FileLock(self.directory / ".lock"):
            yield self.pointer(), point


def made_for(manifest: Manifest, task: Mapping[str, Any]) -> bool:
    """Whether that version was trained for the task of that description."""
    return all(manifest.get(field) == value for field, value in task.items())


def labels_known_to(manifest: Manifest | None) -> dict[int, str]:
    """The digest of each task's label when that version was made."""
    return {label.task: label.digest for label in labels_of(manifest)} if manifest else {}


def labels_of(manifest: Manifest) -> list[Label]:
    """Those that it trained on, and those that it was validated with."""
    return [Label(**label) for label in manifest["trained_on"] + manifest["held_out"]]


def _listed(labels: Sequence[Label]) -> list[dict[str, object]]:
    return [label._asdict() for label in labels]


def read_weights(folder: Path) -> dict[str, NDArray[Any]]:
    path = folder / "weights.safetensors"
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise NextlabelError(
            f"{path} cannot be read ({error}). Restore it, or train again."
        ) from None


def read_manifest(folder: Path) -> Manifest:
    path = folder / "manifest.json"
    with _naming_damage(path):
        manifest: Manifest = json.loads(path.read_bytes())
        if manifest["format"] > FORMAT:
            raise NextlabelError(
                f"{path} has format {manifest['format']}, and this nextlabel reads up to {FORMAT}. "
                "Upgrade nextlabel."
            )
    return manifest


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        raise _damaged(path) from None


def _damaged(path: Path) -> DamagedProject:
    return DamagedProject(f"{path} is damaged or gone. Restore it from a backup.")


_cached_manifest = lru_cache(16)(read_manifest)  # a version never changes


@lru_cache(8192)
def _cached_summary(folder: Path, written: int) -> Manifest:
    manifest = read_manifest(folder)
    return manifest | {part: len(manifest[part]) for part in ("trained_on", "held_out")}
