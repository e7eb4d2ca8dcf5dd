"""`nextlabel worker QUEUE`, whose loss is NaN while the file `nan-QUEUE` is in the given folder.

It also notes in `unpickled` whatever a pickle has made it load.
"""

import sys
from pathlib import Path

from nextlabel.cli import main
from nextlabel_model.tasks.masks import Masks

folder, true_loss = Path(sys.argv.pop(1)), Masks.loss


def loss(*arguments):
    return true_loss(*arguments) * (float("nan") if (folder / f"nan-{sys.argv[2]}").exists() else 1)


def audit(event, arguments):
    if event == "pickle.find_class":
        (folder / "unpickled").write_text(str(arguments))


Masks.loss = loss
sys.addaudithook(audit)
main()
