"""From Label Studio's calls to jobs. An event is only a hint that something changed."""

import time
from contextlib import suppress
from pathlib import Path

from nextlabel.jobs.board import Board
from nextlabel.project import Project, known_projects
from nextlabel.settings import Settings

EXPECTED, EXPECTED_SECONDS = ".expected", 600
SYNCED = ("wire", "arrive", "list", "rank")


def on_event(board: Board, project: Project, action: str) -> None:
    if action == "START_TRAINING":
        project.db.set_note("training_requested", True)
    if action.startswith("ANNOTATION"):
        board.note_annotating()
    if action.startswith(("TASK", "PROJECT")):
        board.ask("list", project.key)
    # A round starts training when it is due, after it has read the newest labels.
    board.ask("rank", project.key)


def on_setup(board: Board, project: Project) -> None:
    if not project.wiring:
        # Label Studio saves a new backend only after this call, and says nothing when it has.
        (project.directory / EXPECTED).touch()
    elif board.first(f"setup:{project.key}", 20):  # it calls for every task that it opens
        board.ask("wire", project.key)


def on_clock(board: Board, settings: Settings) -> None:
    """Covers lost webhooks. Every worker calls it, and one of them wins."""
    for mark in settings.data_dir.glob(f"projects/*/{EXPECTED}"):
        with suppress(FileNotFoundError):  # it was wired just now
            _look_for_backend(board, mark)
    if board.first("clock", settings.sync_seconds):
        for project in known_projects(settings):
            for job in SYNCED if project.wiring else ():
                board.ask(job, project.key)


def _look_for_backend(board: Board, mark: Path) -> None:
    """Ever more rarely, since the admin's form may have been refused after all."""
    called, key = mark.stat().st_mtime, mark.parent.name
    waited = max(int(time.time() - called), 0)
    over = waited > EXPECTED_SECONDS
    if over or board.first(f"expected:{key}:{called}", 1 + waited // 4):
        board.ask("wire", key)
    if over:
        mark.unlink()
