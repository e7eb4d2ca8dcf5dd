"""A simulated annotator who keeps a record of what Label Studio has accepted."""

import random
import threading
import time

from nextlabel.errors import LabelStudioError


class Crew:
    def __init__(self, annotator, seed):
        self._annotator, self._rng = annotator, random.Random(seed)
        self.record = {}
        """By annotation: its task, its result and when that was sent."""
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
                    self._note(call("PATCH", f"/api/annotations/{id}", json={"result": []}))
                else:
                    call("DELETE", f"/api/annotations/{id}")
                    del self.record[id]
            else:
                self.label()
        except LabelStudioError as error:
            self.refused.append(str(error))

    def label(self):
        task, self.held = self.held or self._annotator.next_task(), None
        if task:
            self._note(self._annotator.submit(task))
            self.held = self._annotator.next_task()

    def _note(self, annotation):
        self.record[annotation["id"]] = annotation["task"], annotation["result"], time.time()
