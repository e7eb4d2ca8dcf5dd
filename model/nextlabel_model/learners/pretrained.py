"""Where pretrained weights come from: the Hugging Face hub, or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from safetensors import SafetensorError

from nextlabel_model.errors import TrainingError

FILE = "model.safetensors"


def full_name(name: str) -> str:
    """timm's name with its tag, such as `resnet18.a1_in1k` for `resnet18`."""
    name = name.strip().removeprefix("tu-").removeprefix("timm/").lower()
    try:
        found = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # a known network, with an unknown tag
        found = None
    if found is None or not found.hf_hub_id:
        near = get_close_matches(name, timm.list_models(pretrained=False), 4)
        raise TrainingError(
            f"timm has no pretrained encoder {name!r}. Set NEXTLABEL_ENCODER to one that it has, "
            f"such as {', '.join(near or ['resnet50'])}."
        )
    return ".".join(filter(None, [found.architecture, found.tag]))


def weights_file(name: str, folder: Path | None) -> Path:
    """With a folder, the hub is never asked."""
    name = full_name(name)
    if folder:
        if not (path := folder / name / FILE).is_file():
            raise TrainingError(
                f"The weights {path} are missing. On a machine that reaches huggingface.co, run "
                "`nextlabel weights --out DIR` with the same settings, and copy DIR here."
            )
        return path
    repository = timm.models.get_pretrained_cfg_value(name, "hf_hub_id")
    try:
        return Path(hf_hub_download(str(repository), FILE))
    except (OSError, HfHubHTTPError) as error:
        raise TrainingError(
            f"The weights {repository} could not be downloaded ({type(error).__name__}). Let this "
            "machine reach huggingface.co once, or fetch them elsewhere with `nextlabel weights "
            "--out DIR` and set NEXTLABEL_WEIGHTS_DIR."
        ) from error


@contextmanager
def pretrained(name: str, folder: Path | None) -> Iterator[dict[str, Any]]:
    """The options with which timm loads those weights."""
    path = weights_file(name, folder)
    try:
        yield {"pretrained_cfg_overlay": {"file": str(path), "custom_load": False}}
    except SafetensorError as error:
        raise TrainingError(
            f"{path} is damaged ({error}). Delete it, and fetch it again."
        ) from None
