"""The `nextlabel` command."""

import logging
import signal
import sys

from threadpoolctl import threadpool_limits

from nextlabel.errors import NextlabelError
from nextlabel_model.errors import LearningError


def main() -> None:
    from nextlabel.cli.commands import app

    # numpy's products are small, and on busy cores its threads make them 25 times slower.
    threadpool_limits(1, "blas")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("nextlabel").setLevel(logging.INFO)
    # As an exception, so that whatever a command has started is stopped in order.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        app(prog_name="nextlabel")
    except (NextlabelError, LearningError) as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"Error: this needs {error.name}. A runner's install has only `nextlabel watch`.")
    except (
        PermissionError,
        NotADirectoryError,
        IsADirectoryError,
        FileExistsError,
        FileNotFoundError,
    ) as error:
        sys.exit(f"Error: {error.filename} cannot be used ({error.strerror}). Choose another path.")
