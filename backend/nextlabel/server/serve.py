"""Running the server, with its own Redis and workers unless REDIS_URL is set."""

import ipaddress
import logging
import secrets
import socket
import time
from contextlib import ExitStack

import uvicorn

from nextlabel.errors import NextlabelError
from nextlabel.jobs.board import QUEUES, Board, open_board
from nextlabel.jobs.embedded import own_redis, own_workers
from nextlabel.jobs.notify import check_channels, keep_watch
from nextlabel.labelstudio.client import configured_studio
from nextlabel.project import known_projects
from nextlabel.server.reasons import ReasonProtocol
from nextlabel.settings import Settings
from nextlabel_model.files import write_whole

log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int) -> None:
    studio = configured_studio(settings)
    check_channels(settings)
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    known_projects(settings)
    with ExitStack() as stack:
        listener = stack.enter_context(_bind(host, port))
        _require_password(settings, listener.getsockname()[0])
        try:
            studio.check()
        except NextlabelError as error:
            log.warning("%s", error)  # it may simply not be up yet
        if not settings.redis_url:
            stack.enter_context(own_redis(settings))
            stack.enter_context(own_workers(QUEUES))

        # Importing torch holds the interpreter for seconds, so it happens before /health is up.
        import torch

        from nextlabel.models import features
        from nextlabel.server.app import create_app

        device = features(settings).device
        torch.set_num_threads(max(1, min(settings.threads or 8, torch.get_num_threads()) // 2))
        if not settings.redis_url:
            _await_workers(open_board(settings))
        config = uvicorn.Config(
            create_app(settings, open_board(settings)),
            http=ReasonProtocol,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=5,
        )
        log.info("Serving on %s port %d, on %s. Data: %s", host, port, device, settings.data_dir)
        log.info("Connect with: nextlabel connect --project N --backend-url %s", _url(host, port))
        log.info("The dashboard is at %s/dashboard", _url(host, port))
        keep_watch(settings)
        uvicorn.Server(config).run([listener])


def _await_workers(board: Board) -> None:
    """So that `status` has no cause for alarm once the server is up. If they are late, it has."""
    deadline = time.monotonic() + 30
    while board.queues_served_here() != set(QUEUES) and time.monotonic() < deadline:
        time.sleep(0.1)


def _url(host: str, port: int) -> str:
    name = "THIS-MACHINE" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}"


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise NextlabelError(
            f"Cannot listen on {host} port {port} ({error.strerror}). Change --host or --port."
        ) from None
    return listener


def _require_password(settings: Settings, address: str) -> None:
    if not settings.password() and not ipaddress.ip_address(address).is_loopback:
        write_whole(settings.password_file, secrets.token_urlsafe(24).encode(), mode=0o600)
    if settings.password() and not settings.basic_auth_pass:
        log.info(
            "Label Studio must log in as %r, with the password in %s. `nextlabel connect` does "
            "that by itself.",
            *(settings.basic_auth_user, settings.password_file),
        )
