"""Immutable versions, and the pointer to the one that serves."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from nextlabel.errors import NextlabelError
from nextlabel.store.labels import Label
from nextlabel_model.files import write_whole
from nextlabel_model.promotion import Verdict

FORMAT = 1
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
class Versions:
    directory: Path

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted((path.name for path in self.directory.glob("v*")), key=lambda n: int(n[1:]))

    def serving(self) -> str | None:
        pointer = self.directory / "serving"
        return (pointer.read_text(encoding="utf-8").strip() or None) if pointer.exists() else None

    def manifest(self, name: str) -> Manifest:
        return _read_manifest(self.directory / name / "manifest.json")

    def newest_first(self, learner: str) -> Iterator[Manifest]:
        manifests = map(self.manifest, reversed(self.names()))
        return (manifest for manifest in manifests if manifest["learner"] == learner)

    def weights(self, name: str) -> dict[str, NDArray[Any]]:
        path = self.directory / name / "weights.safetensors"
        try:
            return load_file(path)
        except (SafetensorError, OSError) as error:
            raise NextlabelError(
                f"{path} cannot be read ({error}). Restore it, or press Start Training."
            ) from None

    def add(self, candidate: Candidate, verdict: Verdict, compared_with: str | None) -> str | None:
        """Store a version, and serve it if the verdict says so.

        If `compared_with` no longer serves, the verdict is out of date: nothing is stored, and the
        answer is None.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft", dir=self.directory) as scratch:
            draft = Path(scratch) / "version"
            write_whole(draft / "weights.safetensors", save(dict(candidate.weights)))
            with self._swap(compared_with) as point_to:
                if point_to is None:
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
                write_whole(draft / "manifest.json", json.dumps(manifest, indent=1).encode())
                draft.rename(self.directory / name)
                if verdict.promoted:
                    point_to(name)
        return name

    def retire(self, name: str) -> None:
        """Serve nothing, if that version still serves."""
        with self._swap(name) as point_to:
            if point_to:
                point_to("")

    @contextmanager
    def _swap(self, expected: str | None) -> Iterator[Callable[[str], None] | None]:
        """The one way to move the pointer, given only while it names what the caller expects."""

        def point_to(name: str) -> None:
            write_whole(self.directory / "serving", name.encode())

        with FileLock(self.directory / ".lock"):
            yield point_to if self.serving() == expected else None

    def warm_start(self, labels: Iterable[Label], classes: Sequence[str]) -> Iterator[Manifest]:
        """The fine-tuned versions to start from, best first.

        None has seen a label that was since withdrawn; a version trains on all that its parent
        did, so its own list settles that. The last promoted one is best. Where that is ruled out
        rejected ones count too, so that runs add up until one of them is good enough.
        """
        current = {label.digest for label in labels}
        every = self.newest_first("finetuned")
        promoted = islice((m for m in every if m["verdict"]["promoted"]), 1)
        for manifest in chain(promoted, self.newest_first("finetuned")):
            if manifest["classes"] == list(classes) and all(
                label["digest"] in current for label in manifest["trained_on"]
            ):
                yield manifest


def labels_known_to(manifest: Manifest | None) -> dict[int, str]:
    """The digest of each task's label when that version was made."""
    listed = manifest["trained_on"] + manifest["held_out"] if manifest else []
    return {label["task"]: label["digest"] for label in listed}


def _listed(labels: Sequence[Label]) -> list[dict[str, object]]:
    fields = ("task", "annotation", "image", "digest", "fold")
    return [{field: getattr(label, field) for field in fields} for label in labels]


@lru_cache(16)
def _read_manifest(path: Path) -> Manifest:
    manifest: Manifest = json.loads(path.read_bytes())
    if manifest["format"] > FORMAT:
        raise NextlabelError(
            f"{path} has format {manifest['format']}, and this nextlabel reads up to {FORMAT}. "
            "Upgrade it."
        )
    return manifest
