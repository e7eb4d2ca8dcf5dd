"""Telling a project's owner of each alert: once when it is raised, and once when it clears."""

import hashlib
import logging
import re
import threading
import time
from contextlib import suppress
from typing import Any

from apprise import Apprise, NotifyFormat, NotifyType
from filelock import Timeout

from nextlabel.errors import DamagedProject, NextlabelError
from nextlabel.jobs.alerts import ALERTS, raised_alerts
from nextlabel.project import Project, known_keys
from nextlabel.settings import Settings, Tuning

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
                    tell_owner(Project(settings, key), time.time())
                except DamagedProject:
                    pass  # the periodic sync logs it
                except Exception:
                    log.exception("Project %s: its alerts could not be checked.", key)

    threading.Thread(target=watch, daemon=True).start()


def tell_owner(project: Project, now: float) -> None:
    if not (addresses := _channels(project.tuning)):
        return
    with suppress(Timeout), project.lock("alerts").acquire(timeout=0):
        if now < (project.db.note("undelivered") or 0) + RETRY_SECONDS:
            return
        raised, failed = raised_alerts(project) if project.wiring else {}, False
        known: dict[str, Any] = {name: {"since": now, "told": []} for name in raised}
        known |= project.db.note("alerts") or {}
        for name, alert in known.items():
            told = set(alert["told"])
            if name not in raised:
                told &= addresses.keys()
                due = set(told)
            else:  # those that another process has told, under other settings, stay told
                lasted = now >= alert["since"] + GRACE_SECONDS.get(name, 0)
                due = addresses.keys() - told if lasted else set()
            sent = {one for one in due if _send(project, addresses[one], name, raised.get(name))}
            alert["told"], failed = sorted(told ^ sent), failed or sent != due
        project.db.set_note("alerts", {n: a for n, a in known.items() if n in raised or a["told"]})
        project.db.set_note("undelivered", now if failed else None)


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


def _send(project: Project, address: str, name: str, text: str | None) -> bool:
    """With no text, that the alert has cleared."""
    owner = f"{project.tuning.owner}: " if project.tuning.owner else ""
    return bool(
        Apprise(address).notify(
            title=f"{'' if text else 'Cleared: '}{' '.join(project.title.split())}: {ALERTS[name]}",
            body=f"{owner}{text or 'This alert has cleared.'}\n{project.link()}",
            notify_type=NotifyType.WARNING if text else NotifyType.SUCCESS,
            body_format=NotifyFormat.TEXT,
        )
    )
