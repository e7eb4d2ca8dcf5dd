"""A real Label Studio and a real backend, on loopback."""

import json
import os
import secrets
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from nextlabel.errors import NextlabelError
from nextlabel.labelstudio.client import LabelStudio
from nextlabel.processes import NEXTLABEL, Child
from nextlabel.settings import Settings
from nextlabel_model.files import write_whole

USER = "admin@example.com"
QUICK_IMPORTS = "fflag_fix_back_4620_memory_efficient_predictions_import_08012025_short"


@dataclass(frozen=True)
class LocalStudio:
    url: str
    password: str
    token: str
    api: LabelStudio
    directory: Path
    process: Child


@dataclass(frozen=True)
class LocalBackend:
    url: str
    settings: Settings
    environment: dict[str, str]
    """What a command needs in order to work with this backend."""
    process: Child
    log: Path


def free_port(wanted: int = 0) -> int:
    """`wanted` if it is free, or else any."""
    with suppress(OSError), socket.create_server(("127.0.0.1", wanted)) as listener:
        return int(listener.getsockname()[1])
    return free_port()


@contextmanager
def local_studio(
    program: Path, directory: Path, files: Path, port: int, *, quick_imports: bool = False
) -> Iterator[LocalStudio]:
    """It may serve the folders inside `files`. Its login is made once, and kept.

    With `quick_imports`, an import of predictions recounts only the tasks that were sent.
    """
    if not program.exists():
        raise NextlabelError(f"There is no Label Studio at {program}. Run `make install`.")
    login_file, url = directory / "login.json", f"http://127.0.0.1:{port}"
    if not login_file.exists():
        made = {"password": secrets.token_hex(8), "token": secrets.token_hex(20)}
        write_whole(login_file, json.dumps(made).encode(), mode=0o600)
    login = json.loads(login_file.read_bytes())
    variables = {
        "USERNAME": USER,
        "PASSWORD": login["password"],
        "USER_TOKEN": login["token"],
        "ENABLE_LEGACY_API_TOKEN": "true",
        "BASE_DATA_DIR": str(directory.absolute()),
        "LOCAL_FILES_SERVING_ENABLED": "true",
        "LOCAL_FILES_DOCUMENT_ROOT": str(files.absolute()),
        "DISABLE_SIGNUP_WITHOUT_LINK": "true",
        # Or it refuses a backend on this machine.
        "ML_BLOCK_LOCAL_IP": "false",
        "SSRF_PROTECTION_ENABLED": "false",
        # No calls to outside services.
        "COLLECT_ANALYTICS": "false",
        "LATEST_VERSION_CHECK": "false",
        "FEATURE_FLAGS_OFFLINE": "true",
        "SENTRY_DSN": "",
        "FRONTEND_SENTRY_DSN": "",
    }
    environment = {f"LABEL_STUDIO_{name}": value for name, value in variables.items()}
    if quick_imports:
        environment[QUICK_IMPORTS] = "true"
    command = [str(program), "start", "--no-browser", "--internal-host", "127.0.0.1"]
    log = directory / "label-studio.log"
    with service("Label Studio", [*command, "--port", str(port)], environment, log, url) as child:
        api = LabelStudio(url, login["token"])
        yield LocalStudio(url, login["password"], login["token"], api, directory, child)


def sign_up(studio: LocalStudio, email: str, password: str) -> LabelStudio:
    """Another user, by the invitation link."""
    link = studio.api.call("GET", "/api/invite")["invite_url"]
    with httpx.Client(base_url=studio.url, follow_redirects=True, timeout=60) as http:
        http.get(link)
        form = {"email": email, "password": password}
        http.post(link, data=form | {"csrfmiddlewaretoken": http.cookies["csrftoken"]})
        return LabelStudio(studio.url, http.get("/api/current-user/token").json()["token"])


@contextmanager
def local_backend(
    studio: LocalStudio,
    directory: Path,
    variables: Mapping[str, str] | None = None,
    command: Sequence[str] = NEXTLABEL,
    port: int = 0,
) -> Iterator[LocalBackend]:
    port, log = free_port(port), directory / "nextlabel.log"
    environment = {
        "LABEL_STUDIO_URL": studio.url,
        "LABEL_STUDIO_API_KEY": studio.token,
        "NEXTLABEL_DATA_DIR": str(directory.absolute()),
        "REDIS_URL": "",
        **(variables or {}),
    }
    url, serve = f"http://127.0.0.1:{port}", [*command, "serve", "--port", str(port)]
    with service("nextlabel", serve, environment, log, url) as process:
        yield LocalBackend(url, settings_of(environment), environment, process, log)


@contextmanager
def service(
    name: str, command: Sequence[str], variables: Mapping[str, str], log: Path, url: str
) -> Iterator[Child]:
    """Run a server, from the moment that it answers at /health."""
    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    environment = {**os.environ, **variables}
    with (
        log.open("ab") as output,
        Child(name, command, environment=environment, output=output) as child,
    ):
        deadline = time.monotonic() + 600
        while not is_healthy(url):
            if not child.running or time.monotonic() > deadline:
                last = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise NextlabelError(f"{name} did not start. {log} ends with: {last}")
            time.sleep(0.25)
        yield child


def is_healthy(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", follow_redirects=True, trust_env=False).is_success
    return False


def settings_of(variables: Mapping[str, str]) -> Settings:
    """The settings that a process started with these variables has."""
    saved = os.environ.copy()
    os.environ.update(variables)
    try:
        return Settings()
    finally:
        os.environ.clear()
        os.environ.update(saved)
