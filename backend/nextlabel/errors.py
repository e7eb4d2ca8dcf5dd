"""Errors whose message names the cause and the fix, and is safe to show and to log."""


class NextlabelError(Exception):
    pass


class ConfigError(NextlabelError):
    """A labelling config has nothing that nextlabel can serve."""


class LabelError(NextlabelError):
    """One annotation cannot be learned from. The others are not affected."""


class LabelStudioError(NextlabelError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class LabelStudioSlow(LabelStudioError):
    """Label Studio took the request and did not answer in time."""


class DamagedProject(NextlabelError):
    """One of a project's files cannot be read. The other projects are not affected."""


class ProjectGone(NextlabelError):
    """Label Studio has no such project, or has another under its number."""
