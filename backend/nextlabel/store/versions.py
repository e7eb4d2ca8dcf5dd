"""Immutable versions, and the pointer to the one that serves."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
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
        return _cached_manifest(self.directory / name)

    def newest_first(self, learner: str) -> Iterator[Manifest]:
        manifests = map(self.manifest, reversed(self.names()))
        return (manifest for manifest in manifests if manifest["learner"] == learner)

    def weights(self, name: str) -> dict[str, NDArray[Any]]:
        return read_weights(self.directory / name)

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


def made_for(manifest: Manifest, task: Mapping[str, Any]) -> bool:
    """Whether that version was trained for the task of that description."""
    return all(manifest.get(field) == value for field, value in task.items())


def labels_known_to(manifest: Manifest | None) -> dict[int, str]:
    """The digest of each task's label when that version was made."""
    listed = manifest["trained_on"] + manifest["held_out"] if manifest else []
    return {label["task"]: label["digest"] for label in listed}


def _listed(labels: Sequence[Label]) -> list[dict[str, object]]:
    fields = ("task", "annotation", "image", "digest", "classes", "fold")
    return [{field: getattr(label, field) for field in fields} for label in labels]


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
    manifest: Manifest = json.loads(path.read_bytes())
    if manifest["format"] > FORMAT:
        raise NextlabelError(
            f"{path} has format {manifest['format']}, and this nextlabel reads up to {FORMAT}. "
            "Upgrade it."
        )
    return manifest


_cached_manifest = lru_cache(16)(read_manifest)  # a version never changes
