"""A simulated annotator who keeps a record of what Label Studio has accepted."""

import random
import threading
import time

from nextlabel.errors import LabelStudioError


class Crew:
    def __init__(self, annotator, seed):
        self._annotator, self._rng = annotator, random.Random(seed)
        self.record, self.changed = {}, {}
        """By annotation: its task and its result; when it was last saved, or deleted."""
        self.refused, self.held = [], None
        self.turn, self.working = threading.RLock(), threading.Event()
        """Whoever has the turn knows that no request of ours is under way."""

    def keep_working(self, pace):
        def work():
            while self.working.wait():
                with self.turn:
                    if self.working.is_set():
                        self.act()
                time.sleep(self._rng.uniform(0.5, 1.5) * pace)

        self.working.set()
        threading.Thread(target=work, daemon=True).start()

    def rest(self):
        with self.turn:
            self.working.clear()

    def act(self):
        """Mostly a submit. The next task then stays open, through whatever happens."""
        luck, call = self._rng.random(), self._annotator.studio.call
        try:
            if luck < 0.06 and len(self.record) > 20:
                id = self._rng.choice(list(self.record))
                if luck < 0.03:
                    self._save(call, "PATCH", f"/api/annotations/{id}", json={"result": []})
                else:
                    self.changed[id] = time.time()
                    call("DELETE", f"/api/annotations/{id}")
                    del self.record[id]
            else:
                self.label()
        except LabelStudioError as error:
            self.refused.append(str(error))

    def label(self):
        task, self.held = self.held or self._annotator.next_task(), None
        if task:
            self._save(self._annotator.submit, task)
            self.held = self._annotator.next_task()

    def _save(self, send, *arguments, **options):
        began, annotation = time.time(), send(*arguments, **options)
        self.record[annotation["id"]] = annotation["task"], annotation["result"]
        self.changed[annotation["id"]] = began
