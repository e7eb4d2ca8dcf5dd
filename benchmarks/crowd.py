"""Twenty simulated annotators at work during training: the backend's answers, and its memory."""

import secrets
import subprocess
import threading
import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
from timing import seconds

from nextlabel.demo.annotator import SimulatedAnnotator
from nextlabel.demo.services import LocalBackend, LocalStudio, sign_up
from nextlabel.jobs.board import open_board
from nextlabel.project import Project

PEOPLE, PACE, SECONDS = 20, 15, 60  # each takes so many seconds a task


def under_load(
    studio: LocalStudio, backend: LocalBackend, project: Project, annotator: SimulatedAnnotator
) -> dict[str, float]:
    logins = [(f"{secrets.token_hex(4)}@example.com", secrets.token_hex(8)) for _ in range(PEOPLE)]
    crowd = [replace(annotator, studio=sign_up(studio, *login)) for login in logins]
    board, stop, labels, memory = open_board(backend.settings), threading.Event(), [], list[float]()

    def work(place: int) -> None:
        stop.wait(PACE * place / PEOPLE)
        while not stop.is_set() and (task := crowd[place].next_task()):
            stop.wait(PACE)
            labels.append(crowd[place].submit(task))

    def weigh() -> None:
        while not stop.wait(5):
            memory.append(mebibytes(backend.process.pid))

    threads = [threading.Thread(target=work, args=[place]) for place in range(PEOPLE)]
    for thread in [*threads, threading.Thread(target=weigh)]:
        thread.start()
    times: dict[str, list[float]] = {"/health": [], "/webhook": []}
    event = {"action": "ANNOTATION_CREATED", "project": {"id": project.id}}
    # Label Studio opens a connection for each call.
    with httpx.Client(base_url=backend.url, headers={"Connection": "close"}) as http:
        time.sleep(PACE)
        while len(times["/health"]) < 10 * SECONDS:
            if any(worker.job == "train" for worker in board.workers()):
                times["/health"].append(seconds(lambda: http.get("/health").raise_for_status()))
                times["/webhook"].append(
                    seconds(lambda: http.post("/webhook", json=event).raise_for_status())
                )
            else:
                http.post("/train", json={"project": project.key})
                time.sleep(1)
            time.sleep(0.08)
    stop.set()
    for thread in threads:
        thread.join()
    found = {f"{name}, p99": float(np.quantile(own, 0.99)) for name, own in times.items()}
    return found | {"labels meanwhile": len(labels), "MiB, all processes": max(memory)}


def mebibytes(pid: int) -> float:
    """Of a process and all below it, with shared pages counted once. It needs Linux."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = next(int(line.split()[1]) / 1024 for line in lines if line.startswith("Pss:"))
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return own + sum(mebibytes(int(child)) for child in children)
