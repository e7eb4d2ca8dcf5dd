"""Telling a project's owner of each alert: once when it is raised, and once when it clears."""

import hashlib
import logging
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from apprise import Apprise, NotifyFormat, NotifyType
from filelock import Timeout

from nextlabel.errors import DamagedProject, NextlabelError
from nextlabel.jobs.alerts import ALERTS, raised_alerts
from nextlabel.project import Project, id_of, known_keys
from nextlabel.settings import Settings, Tuning
from nextlabel.store.notices import UNDELIVERED, Notices
from nextlabel.store.versions import RECENT

log = logging.getLogger(__name__)
# Its messages quote addresses, which hold passwords and tokens.
logging.getLogger("apprise").disabled = True

CHECK_SECONDS, RETRY_SECONDS = 5, 60
GRACE_SECONDS = {"worker": 60}  # a restart is no news


def keep_watch(settings: Settings) -> None:
    """The server and every worker do, so that any of them can tell of the others' end."""

    def watch() -> None:
        while True:
            time.sleep(CHECK_SECONDS)
            for key in known_keys(settings).values():
                try:
                    tell_owner(settings, key, time.time())
                except Exception:
                    log.exception("Project %s: its alerts could not be checked.", key)

    threading.Thread(target=watch, daemon=True).start()


def tell_owner(settings: Settings, key: str, now: float) -> None:
    tuning, notices = settings.tuning(id_of(key)), Notices.of(settings, key)
    if not (addresses := _channels(tuning)):
        return
    with suppress(Timeout), notices.lock():
        if now < (notices.time(UNDELIVERED) or 0) + RETRY_SECONDS:
            return
        (title, link, alerts), failed = _look(settings, key), False
        for name, text in alerts.items():
            send = partial(_send, f"{title}: {ALERTS[name]}", tuning.owner, text, link)
            failed |= not _tell(notices, name, addresses, send, now, holds=bool(text))
        notices.set(UNDELIVERED, now if failed else None)


def _tell(
    notices: Notices,
    name: str,
    addresses: Mapping[str, str],
    send: Callable[[str], bool],
    now: float,
    *,
    holds: bool,
) -> bool:
    """Bring each address up to date on one alert. Returns whether every message went."""
    since, delivered = notices.time(name) or now, True
    notices.set(name, since if holds else None)
    if holds and now < since + GRACE_SECONDS.get(name, 0):
        return True
    for digest, address in addresses.items():
        if bool(notices.time(told := f"{name}.{digest}")) == holds:
            continue
        if send(address):
            notices.set(told, now if holds else None)
        else:
            delivered = False
    if not holds:
        notices.forget_told(name, but=addresses)
    return delivered


def _look(settings: Settings, key: str) -> tuple[str, str, dict[str, str | None]]:
    """A project's title, its link, and the text of each alert, or None if that does not hold."""
    try:
        project = Project(settings, key)
        for name in project.versions.recent(RECENT, project.versions.serving()):
            project.versions.summary(name)  # raises where `status` would
        raised = raised_alerts(project) if project.wiring else {}
        title = " ".join(project.title.split()) + " (disconnected)" * (not project.wiring)
        return title, project.link(), dict.fromkeys(ALERTS) | raised
    except DamagedProject as error:  # nothing is known of the others, so they stay as they are
        return f"Project {id_of(key)}", "", {"damaged": str(error)}


def _channels(tuning: Tuning) -> dict[str, str]:
    """Each address, by a digest of it."""
    listed = tuning.notify.get_secret_value() if tuning.notify else ""
    addresses = filter(None, re.split(r"[\s,;]+(?=[\w+]+://)", listed.strip()))
    return {hashlib.sha256(address.encode()).hexdigest()[:8]: address for address in addresses}


def check_channels(settings: Settings) -> None:
    tunings: dict[str, Tuning] = {"NEXTLABEL_NOTIFY": settings} | {
        f"project.{id}.notify": own for id, own in settings.project.items()
    }
    for name, tuning in tunings.items():
        for place, address in enumerate(_channels(tuning).values(), 1):
            if not Apprise().add(address):
                raise NextlabelError(
                    f"Address {place} of {name} is not one that Apprise knows. Write it as "
                    "mailtos://user:password@example.com, slack://..., "
                    "or json://host/path for a webhook."
                )


def _send(title: str, owner: str | None, text: str | None, link: str, address: str) -> bool:
    """With no text, that the alert has cleared."""
    greeting = f"{owner}: " if owner else ""
    return bool(
        Apprise(address).notify(
            title=title if text else f"Cleared: {title}",
            body=f"{greeting}{text or 'This alert has cleared.'}\n{link}",
            notify_type=NotifyType.WARNING if text else NotifyType.SUCCESS,
            body_format=NotifyFormat.TEXT,
        )
    )
