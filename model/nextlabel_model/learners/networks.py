"""Building the fine-tuned model's network, from any smp architecture and timm encoder."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from nextlabel_model.errors import TrainingError
from nextlabel_model.learners.pretrained import full_name, pretrained
from nextlabel_model.tasks import Located, Task

UNET_WIDTHS = (128, 96, 64, 32, 16)
BLOCKS = {1: 3, 8: 2}
"""How many of the U-Net's decoder blocks are kept, by the task's stride."""
_OPTIONS: dict[str, dict[str, Any]] = {
    "unet": {"decoder_channels": UNET_WIDTHS},
    "dpt": {"dynamic_img_size": True},
}


class Network(nn.Module):
    """From (batch, 3, height, width) to the task's grid of logits."""

    def __init__(
        self, task: Task, architecture: str, encoder: str, weights: Path | None, *, fresh: bool
    ) -> None:
        """A `fresh` one has a pretrained encoder, from the `weights` folder or else the hub."""
        super().__init__()
        self._pooling, encoder = 1, full_name(encoder)
        with ExitStack() as stack:
            options = stack.enter_context(pretrained(encoder, weights)) if fresh else {}
            self.body: Any = (
                self._locator(task, architecture_name(architecture), encoder, options)
                if isinstance(task, Located)
                else timm.create_model(encoder, fresh, num_classes=task.channels, **options)
            )
        with torch.no_grad():
            # Start from "all background": the first steps then go to objects, not to the prior.
            self.last_layer.bias.view(task.channels, -1)[0] = 4
            self.last_layer.weight *= 0.3

    @property
    def last_layer(self) -> Any:
        """Its outputs are the task's channels in turn, each for one pixel or for several."""
        head = getattr(self.body, "segmentation_head", None) or self.body.get_classifier()
        return [layer for layer in head.modules() if isinstance(layer, nn.Conv2d | nn.Linear)][-1]

    def pretrained_parameters(self) -> list[Tensor]:
        last = set(self.last_layer.parameters())
        return [parameter for parameter in self._encoder.parameters() if parameter not in last]

    @property
    def encoder_has_batch_norm(self) -> bool:
        return any(isinstance(layer, nn.BatchNorm2d) for layer in self._encoder.modules())

    @property
    def _encoder(self) -> Any:
        return getattr(self.body, "encoder", self.body)

    def forward(self, batch: Tensor) -> Tensor:
        logits: Tensor = self.body(batch)
        if logits.ndim == 2:
            return logits[..., None, None]
        return avg_pool2d(logits, self._pooling) if self._pooling > 1 else logits

    def _locator(
        self, task: Located, architecture: str, encoder: str, options: dict[str, Any]
    ) -> nn.Module:
        own = _OPTIONS.get(architecture, {})
        try:
            body = smp.create_model(
                architecture,
                f"tu-{encoder}",
                bool(options) or None,
                3,
                task.channels,
                **own,
                **options,
            )
        except (ValueError, RuntimeError, TypeError, AssertionError) as error:
            raise TrainingError(
                f"smp cannot build {architecture} on {encoder} ({error!s:.200}). Vision "
                "transformers work with dpt alone. Change NEXTLABEL_ARCHITECTURE or "
                "NEXTLABEL_ENCODER."
            ) from error
        if architecture == "unet":
            # The finest blocks cost half of each step. One layer that answers for several
            # pixels at once draws as well.
            blocks = BLOCKS[task.stride]
            fold = (32 >> blocks) // task.stride
            del body.decoder.blocks[blocks:]
            body.segmentation_head = nn.Sequential(
                nn.Conv2d(UNET_WIDTHS[blocks - 1], task.channels * fold**2, 1),
                nn.PixelShuffle(fold),
            )
        else:
            self._pooling = task.stride
        built: nn.Module = body
        return built


def architecture_name(name: str) -> str:
    """smp's own, however it is typed: `Unet++` is `unetplusplus`."""
    plain = "".join(filter(str.isalnum, name.lower().replace("+", "plus")))
    if plain not in smp.MODEL_ARCHITECTURES_MAPPING:
        raise TrainingError(
            f"smp has no architecture {name!r}. Set NEXTLABEL_ARCHITECTURE to one of: "
            f"{', '.join(smp.MODEL_ARCHITECTURES_MAPPING)}."
        )
    return plain
