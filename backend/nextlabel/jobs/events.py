"""From Label Studio's calls to jobs. An event is only a hint that something changed."""

from nextlabel.jobs.board import Board
from nextlabel.project import Project, known_projects
from nextlabel.settings import Settings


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
    # Label Studio calls /setup for every task that it opens.
    seconds = 20 if project.wiring else 2
    if board.first(f"setup:{seconds}:{project.key}", seconds):
        board.ask("wire", project.key)


def on_clock(board: Board, settings: Settings) -> None:
    """Covers lost webhooks. Every worker calls it, and one of them wins."""
    if board.first("clock", settings.sync_seconds):
        for project in known_projects(settings):
            for job in ("wire", "arrive", "list", "rank") if project.wiring else ():
                board.ask(job, project.key)
