"""What the model made of the frames that people know to be bad."""

from nextlabel.project import Project
from nextlabel.proposals import propose


def called_clean(project: Project, task: int) -> str | None:
    """The version that found nothing in it: the one at the camera, or else the one that serves."""
    facts, serving = project.arrivals.facts(task), project.versions.serving()
    if "defective" in facts:
        return None if facts["defective"] else str(facts.get("version"))
    control, url = project.config().control, project.tasks.url(task)
    if not serving or not (proposal := propose(project, control, serving, task, url)):
        return None
    if not proposal.result:
        return serving
    size = (project.tasks.image(task, url) or project.fetch_frame(url)).size
    present = control.task.present(control.read(proposal.result, size))
    return None if control.task.defects(present) else serving
