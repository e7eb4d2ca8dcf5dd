"""A copy of the data directory that is whole, although the backend goes on working."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nextlabel.errors import NextlabelError
from nextlabel.project import Project, stored_keys
from nextlabel.settings import Settings
from nextlabel.store.picks import Picks
from nextlabel_model.datasets.folder import new_folder


def back_up(settings: Settings, out: Path, tell: Callable[[str], None]) -> None:
    """It is a data directory itself, without what can be made again: features and exports."""
    if not (keys := stored_keys(settings)):
        raise NextlabelError(f"{settings.data_dir} holds no project. Set NEXTLABEL_DATA_DIR.")
    if out.resolve().is_relative_to(settings.data_dir.resolve()):
        raise NextlabelError("A backup inside the data directory is lost with it. Change --out.")
    out = new_folder(out)
    out.chmod(0o700)
    if settings.password_file.exists():
        shutil.copy2(settings.password_file, out)
    draft, faults = out / "unfinished", []
    for key in keys:
        tell(f"Copying projects/{key} ...")
        try:
            _copy(project := Project(settings, key), draft / key)
            project.versions.check()  # or a good backup might make way for a bad one
        except NextlabelError as error:
            faults.append(str(error))
            shutil.rmtree(draft / key, ignore_errors=True)
    if len(faults) == len(keys):
        raise NextlabelError(f"{' '.join(faults)} No backup was made.")
    draft.rename(out / "projects")
    if faults:
        raise NextlabelError(f"{' '.join(faults)} The backup holds the other projects.")


def _copy(project: Project, folder: Path) -> None:
    """In this order, all that a version or the database refers to is there."""
    folder.mkdir(parents=True)
    project.versions.copy_to(folder / "versions")
    with project.lock("tasks"):  # a camera's frame is deleted once it is seen among the tasks
        db = project.db.copy_to(folder / "state.sqlite")
        _copy_files(project, "arrivals/*", folder)
    for pattern in ("images/*", "projection.safetensors"):
        _copy_files(project, pattern, folder)
    # By the time of a restore, Label Studio has other ranks, and may know later versions under the
    # numbers that the copy would give out again.
    db.rows("DELETE FROM notes WHERE name IN ('instance', 'exported')")
    Picks(db).unrank_queue()


def _copy_files(project: Project, pattern: str, folder: Path) -> None:
    for path in project.directory.glob(pattern):
        copy = folder / path.relative_to(project.directory)
        copy.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # a draft
            shutil.copyfile(path, copy)
