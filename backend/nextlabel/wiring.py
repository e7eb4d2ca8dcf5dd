"""Making a project follow our queue, and putting it back as it was."""

import base64
import re
from contextlib import suppress
from html import unescape
from urllib.parse import urlsplit

from nextlabel.errors import LabelStudioError, NextlabelError, ProjectGone
from nextlabel.labelstudio.client import LabelStudio, configured_studio
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.marks import UNUSABLE
from nextlabel.labelstudio.projects import Json, project_key, read_project
from nextlabel.marking import add_mark, remove_marks, set_review
from nextlabel.project import VERSION_PREFIX, Project
from nextlabel.settings import BACKEND_URL, Settings

TITLE = "nextlabel"
PROJECT_HEADER = "X-Nextlabel-Project"
SAMPLING = "Uncertainty sampling"
EVENTS = [
    "ANNOTATION_CREATED",
    "ANNOTATIONS_CREATED",
    "ANNOTATION_UPDATED",
    "ANNOTATIONS_DELETED",
    "TASKS_CREATED",
    "TASKS_DELETED",
    "PROJECT_UPDATED",
]


def connect(
    settings: Settings,
    id: int,
    backend_url: str | None,
    *,
    review: bool | None = None,
    unusable: bool = True,
) -> Project:
    """Add the backend to a project, as Settings > Model does, wire it, and add those controls.

    The address and review stay as they are where they are None.
    """
    facts = read_project(configured_studio(settings), id)
    parse_config(facts["label_config"])
    project = Project(settings, project_key(facts))
    with project.lock("wiring"):
        backend_url = backend_url or str((project.wiring or {}).get("url", BACKEND_URL))
        backends = _backends(project)
        _refuse_if_taken(project, backends, backend_url)
        ours = next((one for one in backends if _is_ours(project, one, backend_url)), None)
        backend = _add_backend(project, backend_url, ours)
        if unusable:
            add_mark(project, UNUSABLE)
        if review is not None:
            set_review(project, on=review)
        if _reports(backend, VERSION_PREFIX) and not _reports(backend, project.version_prefix):
            raise NextlabelError(
                f"The backend at {backend_url} has been added and will wire the project itself, "
                f"but its data directory is not {settings.data_dir}. Set NEXTLABEL_DATA_DIR to "
                "the backend's for `status` and `disconnect`."
            )
        _wire(project, project.refresh(), backend)
    return project


def follow_backends(project: Project) -> bool:
    """Catch up with what admins did under Settings > Model. Returns whether we are connected.

    A project is wired once per backend: what an admin changes afterwards is reported, not undone.
    """
    with project.lock("wiring"):
        facts, wiring, backends = project.refresh(), project.wiring, _backends(project)
        known = [b for b in backends if wiring and b["id"] == wiring["backend"]]
        ours = known or [
            backend for backend in backends if _reports(backend, project.version_prefix)
        ]
        if not ours:
            if wiring:
                _unwire(project, facts, wiring)
        elif known and wiring and all(known[0][key] == wiring[key] for key in ("title", "url")):
            _note_surroundings(project, ours[0], backends)
            _wire_webhook(project, ours[0])
        else:
            earlier = [backend for backend in backends if backend["id"] < ours[0]["id"]]
            _refuse_if_taken(project, earlier, ours[0]["url"])
            _wire(project, facts, ours[0])
        return bool(ours)


def disconnect(project: Project) -> None:
    with project.lock("wiring"):
        if not (wiring := project.wiring):
            raise NextlabelError(
                f"Project {project.id} is not connected. There is nothing to undo."
            )
        try:
            project.refresh()
        except ProjectGone:
            project.db.set_note("wiring", None)
            return
        if any(backend["id"] == wiring["backend"] for backend in _backends(project)):
            project.studio.call("DELETE", f"/api/ml/{wiring['backend']}")
        _unwire(project, project.refresh(), wiring)  # the deletion changes the project


def _refuse_if_taken(project: Project, backends: list[Json], url: str) -> None:
    """Two backends would each put their own picks in front of the other's, round after round."""
    for backend in backends:
        if _reports(backend, VERSION_PREFIX) and not _is_ours(project, backend, url):
            raise NextlabelError(
                f"Project {project.id} has a nextlabel already, at {backend['url']}. Disconnect "
                "that one, or remove it under Settings > Model, and then connect again."
            )


def _is_ours(project: Project, backend: Json, url: str) -> bool:
    return (
        backend["url"].rstrip("/") == url.rstrip("/")
        or backend["id"] == (project.wiring or {}).get("backend")
        or _reports(backend, project.version_prefix)
    )


def _add_backend(project: Project, url: str, instead_of: Json | None) -> Json:
    body: Json = {"project": project.id, "url": url}
    if password := project.settings.password():
        body |= {
            "auth_method": "BASIC_AUTH",
            "basic_auth_user": project.settings.basic_auth_user,
            "basic_auth_pass": password,
        }
    try:
        if instead_of:
            backend: Json = project.studio.call("PATCH", f"/api/ml/{instead_of['id']}", json=body)
        else:
            backend = project.studio.call("POST", "/api/ml", json=body | {"title": TITLE})
    except LabelStudioError as error:
        raise _not_added(error, url) from None
    return backend


def container_hint(url: str) -> str:
    parts = urlsplit(url)
    if parts.hostname not in ("localhost", "127.0.0.1", "::1"):
        return "If its address differs, give that to `nextlabel connect` as --backend-url."
    return (
        f"Inside a container, {parts.hostname} is the container itself. If Label Studio runs in "
        "one, start `nextlabel serve --host 0.0.0.0`, and connect with --backend-url "
        f"http://host.docker.internal:{parts.port or 80}, or with the backend's service name."
    )


def _not_added(error: LabelStudioError, url: str) -> NextlabelError:
    if refusal := re.search(r"Reason: \d+ \w+ Error: (.*) for url", str(error)):
        return NextlabelError(f"The backend refused Label Studio's call: {unescape(refusal[1])}")
    if "health check failed" in str(error):
        return NextlabelError(
            f"Label Studio cannot reach a backend at {url}. Check that `nextlabel serve` runs. "
            + container_hint(url)
        )
    if error.status == 403:
        return NextlabelError(
            f"{error} For a backend on a private address, start Label Studio with "
            "ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false."
        )
    return error


def _backends(project: Project) -> list[Json]:
    return list_backends(project.studio, project.id)


def list_backends(studio: LabelStudio, id: int) -> list[Json]:
    # Not /api/ml, which calls and saves each backend. On SQLite, a write can abort a storage sync.
    params = {"extended": True, "include_live_models": True, "limit": 1}
    path = f"/api/projects/{id}/model-versions/"
    return list(studio.call("GET", path, params=params)["live"] or [])


def _reports(backend: Json, prefix: str) -> bool:
    """We may be known under any address, but Label Studio keeps what /setup last told it."""
    return str(backend["model_version"]).startswith(prefix)


def _wire(project: Project, facts: Json, backend: Json) -> None:
    earlier = project.wiring
    wanted = {
        "sampling": SAMPLING,
        "show_collab_predictions": True,
        "model_version": backend["title"],
    }
    replaced = earlier["replaced"] if earlier else {name: facts[name] for name in wanted}
    if replaced["model_version"] in (backend["title"], None):
        replaced["model_version"] = ""  # Label Studio filled it in when the backend was added
    if earlier and earlier["url"] != backend["url"]:
        _remove_webhooks(project, earlier["url"])
    if not earlier or earlier["title"] != backend["title"]:
        project.picks.unrank_queue()
    # Noted before the changes, so that they can be undone, and marked done after them.
    wiring = {"backend": None, "title": backend["title"], "url": backend["url"]}
    project.db.set_note("wiring", wiring | {"replaced": replaced})
    project.studio.call("PATCH", f"/api/projects/{project.id}", json=wanted)
    _note_surroundings(project, backend, _backends(project))
    project.db.set_note("wiring", wiring | {"replaced": replaced, "backend": backend["id"]})
    _wire_webhook(project, backend)


def _wire_webhook(project: Project, backend: Json) -> None:
    """Event webhooks carry no password until their headers are set."""
    hook = next(iter(list_webhooks(project.studio, project.id, backend["url"])), None)
    wanted = {
        "headers": (hook["headers"] if hook else {})
        | webhook_headers(project.settings, project.id),
        "is_active": True,
        "send_for_all_actions": False,
        # A payload slows each submit and holds the project's secrets. Only label-studio-ml's
        # server, which does not pass headers on, needs one.
        "send_payload": not _reports(backend, VERSION_PREFIX),
    }
    if hook is None:
        wanted |= {"project": project.id, "url": _webhook_url(backend["url"]), "actions": EVENTS}
        try:
            project.studio.call("POST", "/api/webhooks/", json=wanted)
        except LabelStudioError as error:
            raise NextlabelError(
                f"{error} Without a webhook, the queue follows labels only at each periodic sync. "
                "A webhook's host must be localhost, an IP address or a name with a dot, and a "
                "private one needs SSRF_PROTECTION_ENABLED=false in Label Studio."
            ) from None
    elif wanted != {name: hook[name] for name in wanted} or set(hook["actions"]) != set(EVENTS):
        path = f"/api/webhooks/{hook['id']}/"
        project.studio.call("PATCH", path, json=wanted | {"actions": EVENTS})


def _note_surroundings(project: Project, ours: Json, backends: list[Json]) -> None:
    # The state is that of Label Studio's last call.
    failing = any(b["id"] == ours["id"] and b["state"] != "CO" for b in backends)
    project.db.set_note("unreachable_at", ours["url"] if failing else None)
    first = min(backends, key=lambda backend: backend["id"])
    project.db.set_note("other_backend", None if first["id"] == ours["id"] else first["title"])
    with suppress(LabelStudioError):  # Enterprise lets only some roles list the members
        project.db.set_note("members", len(project.studio.call("GET", "/api/users")))


def _unwire(project: Project, facts: Json, wiring: Json) -> None:
    """Rank rows stay: someone may have one open, and they order nothing any more."""
    remove_marks(project)
    _remove_webhooks(project, wiring["url"])
    path, replaced = f"/api/projects/{project.id}", wiring["replaced"]
    restored = {"show_collab_predictions": replaced["show_collab_predictions"]}
    if facts["sampling"] == SAMPLING:
        restored["sampling"] = replaced["sampling"]
    ours = facts["model_version"] in (wiring["title"], "")
    if ours:
        restored["model_version"] = ""
    project.studio.call("PATCH", path, json=restored)
    if ours and replaced["model_version"]:
        try:
            project.studio.call("PATCH", path, json={"model_version": replaced["model_version"]})
        except LabelStudioError as error:
            if error.status != 400:  # that version's predictions are gone
                raise
    project.db.set_note("wiring", None)


def _webhook_url(backend_url: str) -> str:
    return backend_url.rstrip("/") + "/webhook"


def webhook_headers(settings: Settings, id: int) -> dict[str, str]:
    headers = {PROJECT_HEADER: str(id)}
    if password := settings.password():
        login = f"{settings.basic_auth_user}:{password}".encode()
        headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
    return headers


def list_webhooks(studio: LabelStudio, id: int, backend_url: str) -> list[Json]:
    hooks = studio.call("GET", "/api/webhooks/", params={"project": id})
    return [hook for hook in hooks if hook["url"] == _webhook_url(backend_url)]


def _remove_webhooks(project: Project, backend_url: str) -> None:
    for hook in list_webhooks(project.studio, project.id, backend_url):
        project.studio.call("DELETE", f"/api/webhooks/{hook['id']}/")
