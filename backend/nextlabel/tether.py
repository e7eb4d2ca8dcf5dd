"""`python -m nextlabel.tether COMMAND...` runs a command until its own standard input closes.

The parent holds the other end, so the command stops even when the parent is killed outright.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading


def main() -> None:
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())

    def stop_with_parent() -> None:
        os.read(0, 1)
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(10)
        child.kill()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    sys.exit(child.wait())


if __name__ == "__main__":
    main()
