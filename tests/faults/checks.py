"""What must hold after every fault."""

import base64
import json
import random
from contextlib import suppress
from pathlib import Path

import httpx
from redis import RedisError

from faults.rig import WORKERS
from nextlabel.store.versions import labels_of, read_manifest
from stage import PASSWORD


def moves(rig, since):
    """A round has learned from every label made before then, and all the services work."""
    project, round = rig.project, rig.project.db.note("round")
    record, changes = rig.crew.record.copy(), rig.crew.changed.copy()
    earlier = {id: when for id, when in changes.items() if when < since}
    if round["time"] < since or round["began"] < max(earlier.values(), default=0):
        return False
    known = {label.annotation: bool(label.classes) for label in project.labels.verified()}
    if any(known.get(id) != (record.get(id) and bool(record[id][1])) for id in earlier):
        return False
    if project.db.note("overridden"):
        return False
    with suppress(RedisError, httpx.TransportError):
        heard, pids = {worker.pid for worker in rig.board.workers()}, rig.pids()
        return all(pids[name] in heard for name in WORKERS) and _proposes(rig)
    return False


def _proposes(rig):
    if not (name := rig.project.versions.serving()) or rig.project.versions.is_damaged(name):
        return False
    task = random.choice(rig.project.tasks.unranked(200))  # so that it has no stored proposal
    body = {"project": rig.project.key, "label_config": rig.project.db.note("config")}
    body["tasks"] = [{"id": task, "data": {"image": rig.project.tasks.url(task)}}]
    reply = httpx.post(f"{rig.url}/predict", json=body, auth=("nextlabel", PASSWORD), timeout=30)
    return reply.is_success and bool(reply.json()["results"][0])


def nothing_is_harmed(rig):
    with rig.crew.turn:
        query = "SELECT id, task_id, result FROM task_completion WHERE project_id = ?"
        found = {id: (task, json.loads(text)) for id, task, text in rig.studio_rows(query, rig.id)}
        assert found == rig.crew.record
    assert rig.crew.refused == []
    assert rig.rows_of_others() == rig.others_rows
    assert not (rig.folder / "unpickled").exists()

    query = "SELECT DISTINCT model_version FROM prediction WHERE project_id = ?"
    served = {name for (name,) in rig.studio_rows(query, rig.id)}
    versions, prefix = rig.project.versions, rig.project.version_prefix
    whole = set()
    for name in versions.names():
        manifest = read_manifest(versions.directory / name)
        tasks = [label.task for label in labels_of(manifest)]
        assert len(tasks) == len(set(tasks)), f"{name} has a label twice"
        sound = name in rig.truncated or not (
            versions.is_damaged(name) and versions.has_weights(name)
        )
        whole |= {prefix + name} if sound and manifest["verdict"]["promoted"] else set()
    assert {name for name in served if name.startswith(prefix)} <= whole


def no_secret_shows(rig):
    """In the log, the pages, the data directory or Redis."""
    login = base64.b64encode(f"nextlabel:{PASSWORD}".encode()).decode()
    secrets = [PASSWORD, login, rig.studio.token, rig.variables["LABEL_STUDIO_API_KEY"], "eyJhbGci"]
    files = [
        rig.log,
        *rig.settings.data_dir.rglob("*.json"),
        *rig.settings.data_dir.rglob("*.sqlite"),
    ]
    texts = {str(path): path.read_bytes() for path in files}
    pages = [f"/dashboard/{rig.id}{page}" for page in ("", "/queue", "/versions", "/labels")]
    with httpx.Client(base_url=rig.url, auth=("nextlabel", PASSWORD), timeout=60) as http:
        texts |= {page: http.get(page).raise_for_status().content for page in [*pages, "/metrics"]}
    rig.board.redis.config_set("rdbcompression", "no")
    rig.board.ask("rank", rig.project.key)
    rig.board.redis.save()
    texts["Redis"] = Path(rig.board.redis.config_get("dir")["dir"], "dump.rdb").read_bytes()
    assert b"nextlabel:workers" in texts["Redis"]
    assert not [place for place, text in texts.items() for s in secrets if s.encode() in text]
