"""The checks on Label Studio and its projects."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from urllib.parse import urlsplit

import httpx

from nextlabel import wiring
from nextlabel.doctor.findings import Finding, Note, attempt, describe_config
from nextlabel.errors import LabelStudioError, NextlabelError
from nextlabel.labelstudio.client import LabelStudio, configured_studio
from nextlabel.labelstudio.config import parse_config
from nextlabel.labelstudio.folders import storage_states
from nextlabel.labelstudio.images import download_image
from nextlabel.labelstudio.projects import Json, list_tasks, project_key, read_project
from nextlabel.project import VERSION_PREFIX, Project, known_keys
from nextlabel.settings import Settings
from nextlabel_model.errors import ImageError
from nextlabel_model.frames import decode_image

IMAGES_TRIED = 6


def check_studio(settings: Settings, id: int | None) -> Iterator[Finding]:
    reached = attempt("reaching Label Studio", lambda: _reach(configured_studio(settings)))
    yield reached
    if reached.state == "failed":
        yield Finding("token and projects", "skipped", "Label Studio must be reached first.")
        return
    studio, known = configured_studio(settings), known_keys(settings)
    token = attempt("token", lambda: _token(studio))
    ids = [id] if id else [id for id, key in known.items() if Project(settings, key).wiring]
    if token.state == "failed" or not ids:
        why = "The token must work first." if ids else "None is connected. Name one with --project."
        yield from (token, Finding("projects", "skipped", why))
        return
    projects = [_Project(settings, studio, id) for id in ids]

    def titled(check: str, project: _Project) -> str:
        return f"{check} (project {project.id})" if len(ids) > 1 else check

    for project in projects:
        yield attempt(titled("reaching the backend", project), project.reach_back)
    yield token
    for project in projects:
        if (found := attempt(titled("project", project), project.exists)).state == "failed":
            yield found
            continue
        for check in ("config", "webhook", "sampling", "model version", "overlap", "images"):
            run = getattr(_Project, check.replace(" ", "_"))
            yield attempt(titled(check, project), partial(run, project))


def _reach(studio: LabelStudio) -> str:
    try:
        studio.check()
    except LabelStudioError as error:
        if error.status != 401:
            raise
    return f"It answers at {studio.url}."


def _token(studio: LabelStudio) -> str:
    studio.check()
    return "Label Studio takes it."


@dataclass(frozen=True)
class _Project:
    settings: Settings
    studio: LabelStudio
    id: int

    @cached_property
    def facts(self) -> Json:
        return read_project(self.studio, self.id)

    @cached_property
    def backends(self) -> list[Json]:
        # Listing them here makes Label Studio call each, and save: that could abort a sync.
        if self.facts and "in_progress" not in storage_states(self.studio, self.id):
            self.studio.call("GET", "/api/ml", params={"project": self.id})
        return sorted(wiring.list_backends(self.studio, self.id), key=lambda b: b["id"])

    @property
    def connect(self) -> str:
        url = next((f" --backend-url {backend['url']}" for backend in self._ours()), "")
        return f"Run `nextlabel connect --project {self.id}{url}`."

    @property
    def backend(self) -> Json:
        for backend in self._ours():
            return backend
        raise NextlabelError(f"Project {self.id} is not connected to nextlabel. {self.connect}")

    def _ours(self) -> Iterator[Json]:
        for backend in self.backends:
            if str(backend["model_version"]).startswith(VERSION_PREFIX) or (
                backend["title"] == wiring.TITLE
            ):
                yield backend

    def exists(self) -> str:
        return str(self.facts["id"])

    def reach_back(self) -> str:
        url, state = self.backend["url"], self.backend["state"]
        if state == "ER":
            raise NextlabelError(
                f"Label Studio reaches {url}, but its /setup call fails. The reason is under "
                f"Settings > Model. If the password has changed: {self.connect}"
            )
        if state != "CO":
            raise NextlabelError(f"Label Studio cannot reach {url}. {self._why_unreached(url)}")
        if known_keys(self.settings).get(self.id) != project_key(self.facts):
            raise Note(
                f"Label Studio reaches {url}, but {self.settings.data_dir} is not that backend's "
                "data directory. Set NEXTLABEL_DATA_DIR to it."
            )
        return f"Label Studio reaches it at {url}."

    def _why_unreached(self, url: str) -> str:
        hint = wiring.container_hint(url)
        with suppress(httpx.HTTPError):
            httpx.get(f"{url.rstrip('/')}/health", timeout=3).raise_for_status()
            host = urlsplit(url).hostname
            return f"It answers here, so {host} is elsewhere or barred from there. {hint}"
        return f"Check that `nextlabel serve` runs. {hint}"

    def config(self) -> str:
        return describe_config(parse_config(self.facts["label_config"]))

    def webhook(self) -> str:
        hooks = wiring.list_webhooks(self.studio, self.id, self.backend["url"])
        wanted = wiring.webhook_headers(self.settings, self.id).items()
        if not hooks:
            fault = "There is none"
        elif not hooks[0]["is_active"]:
            fault = "It is switched off"
        elif not wanted <= hooks[0]["headers"].items():
            fault = "It lacks the project's header or the backend's password"
        elif not hooks[0]["send_for_all_actions"] and set(wiring.EVENTS) - {*hooks[0]["actions"]}:
            fault = "It leaves out some events"
        else:
            return f"Events go to {hooks[0]['url']}."
        raise NextlabelError(f"{fault}, so the queue follows labels late. {self.connect}")

    def sampling(self) -> str:
        if (found := self.facts["sampling"]) != wiring.SAMPLING:
            raise NextlabelError(f"{found} ignores the queue's order. {self.connect}")
        return f"{found}."

    def model_version(self) -> str:
        title, found = self.backend["title"], self.facts["model_version"]
        if found != title or not self.facts["show_collab_predictions"]:
            raise NextlabelError(
                f"The project pre-labels with {repr(found) if found else 'nothing'}, not with "
                f"{title!r}, so the queue's order is ignored. {self.connect}"
            )
        if self.backends[0] is not self.backend:
            raise NextlabelError(
                f"Label Studio asks only the first backend, {self.backends[0]['title']!r}, for "
                "proposals. Remove it under Settings > Model, and add it again if you need it."
            )
        return f"The project pre-labels with {title!r}."

    def overlap(self) -> str:
        if (count := self.facts["maximum_annotations"]) > 1:
            raise Note(
                f"Each task needs {count} annotations, so tasks that someone else has labelled "
                "come before the queue. For the queue's order alone, set the project's "
                "maximum_annotations to 1."
            )
        return "One annotation for each task."

    def images(self) -> str:
        picture = parse_config(self.facts["label_config"]).control.picture
        tasks = list(islice(list_tasks(self.studio, self.id), 2000))
        if not tasks:
            raise Note("The project has no tasks. Import some, or sync its storage.")
        sample, faults = tasks[:: -(-len(tasks) // IMAGES_TRIED)], []
        for task in sample:
            try:
                decode_image(download_image(self.studio, self.id, picture.url(task["data"])))
            except ImageError as error:
                faults.append(f"Task {task['id']}: {error}")
        if faults:
            raise NextlabelError(f"{len(faults)} of {len(sample)} tried fail. {faults[0]}")
        return f"All {len(sample)} tried load."
