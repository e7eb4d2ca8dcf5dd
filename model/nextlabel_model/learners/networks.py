"""Building the fine-tuned model's network, from any smp architecture and timm encoder."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, dropout, dropout2d, interpolate, pad

from nextlabel_model.errors import TrainingError
from nextlabel_model.learners.pretrained import full_name, pretrained
from nextlabel_model.tasks import Located, Task

UNET_WIDTHS = (128, 96, 64, 32, 16)
LARGEST_FIXED_SIDE, USUAL_FIXED_SIDE = 384, 224
SMALLEST_SIDE = 128  # some of smp's decoders pool by a fixed amount
INK_GAIN = 2
BLOCKS = {1: 3, 8: 2}
"""How many of the U-Net's decoder blocks are kept, by the task's stride."""


class Network(nn.Module):
    """From (batch, 3, height, width) to the task's grid of logits, and a grid of features."""

    def __init__(
        self,
        task: Task,
        architecture: str,
        encoder: str,
        weights: Path | None,
        *,
        fresh: bool,
        thin: bool = False,
    ) -> None:
        """A `fresh` one has a pretrained encoder, from the `weights` folder or else the hub."""
        super().__init__()
        self._pooling, self._side = 0, 0
        self._ink: nn.Module | None = None
        self.sampling = False
        """Whether dropout stays on outside training."""
        architecture, encoder = architecture_name(architecture), full_name(encoder)
        try:
            with ExitStack() as stack:
                options = stack.enter_context(pretrained(encoder, weights)) if fresh else {}
                self.body: Any = (
                    self._locator(task, architecture, encoder, options)
                    if isinstance(task, Located)
                    else self._classifier(task, encoder, options)
                )
            if fresh:  # some pairs are built without complaint, and fail only when they run
                self.eval()(torch.zeros(1, 3, 128, 160))
        except (ValueError, RuntimeError, TypeError, AssertionError) as error:
            raise TrainingError(
                f"{architecture} cannot be built on {encoder} ({error!s:.200}). Plain vision "
                "transformers work with dpt alone. Change NEXTLABEL_ARCHITECTURE or "
                "NEXTLABEL_ENCODER."
            ) from error
        if thin:  # features say that a line is near, and only the pixels say exactly where
            self._ink = nn.Conv2d(3, 1, 5, padding=2, bias=False)
            nn.init.zeros_(self._ink.weight)
        with torch.no_grad():
            # Start from "all background": the first steps then go to objects, not to the prior.
            self.last_layer.bias.view(task.channels, -1)[0] = 4
            self.last_layer.weight *= 0.3

    @property
    def last_layer(self) -> Any:
        """Its outputs are the task's channels in turn, each for one pixel or for several."""
        head = getattr(self.body, "segmentation_head", None) or self.body.get_classifier()
        return [layer for layer in head.modules() if isinstance(layer, nn.Conv2d | nn.Linear)][-1]

    def add_dropout(self, share: float) -> None:
        """Before every layer that is not pretrained. smp's networks have none of their own."""

        def drop(layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            how = dropout2d if isinstance(layer, nn.Conv2d) else dropout
            return how(inputs[0], share, self.training or self.sampling)

        pretrained = set(self.pretrained_parameters())
        for layer in self.body.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.weight not in pretrained:
                layer.register_forward_pre_hook(drop)

    def pretrained_parameters(self) -> list[Tensor]:
        last = set(self.last_layer.parameters())
        return [parameter for parameter in self._encoder.parameters() if parameter not in last]

    @property
    def encoder_has_batch_norm(self) -> bool:
        return any(isinstance(layer, nn.BatchNorm2d) for layer in self._encoder.modules())

    @property
    def _encoder(self) -> Any:
        return getattr(self.body, "encoder", self.body)

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        if self._side:  # the one size that a transformer for classes was built for
            batch = interpolate(batch, (self._side, self._side), mode="bilinear")
        if self._encoder is self.body:
            features = self.body.forward_features(batch)
            whole = self.body.forward_head(features, pre_logits=True).flatten(1)
            return self.body.forward_head(features)[..., None, None], whole[..., None, None]
        height, width = batch.shape[2:]
        if self._pooling:
            batch = pad(
                batch, (0, max(SMALLEST_SIDE - width, 0), 0, max(SMALLEST_SIDE - height, 0))
            )
        levels = self.body.encoder(batch)
        if isinstance(self.body, smp.DPT):
            logits, features = self.body.decoder(*levels), levels[0][-1]
        else:  # the last level knows little but the classes
            logits, features = self.body.decoder(levels), levels[-2]
        logits = self.body.segmentation_head(logits)
        if self._pooling:
            logits = avg_pool2d(logits[..., :height, :width], self._pooling)
        if self._ink:
            ink = INK_GAIN * self._ink(batch[..., :height, :width])
            logits = torch.cat([logits[:, :1] - ink, logits[:, 1:]], 1)
        return logits, avg_pool2d(features, 2)

    def _classifier(self, task: Task, encoder: str, options: dict[str, Any]) -> nn.Module:
        fresh, facts = bool(options), partial(timm.models.get_pretrained_cfg_value, encoder)
        if facts("fixed_input_size"):
            own = facts("input_size")[-1]  # type: ignore[index]
            self._side = own if own <= LARGEST_FIXED_SIDE else USUAL_FIXED_SIDE
            options = options | {"img_size": self._side}
        return timm.create_model(encoder, fresh, num_classes=task.channels, **options)

    def _locator(
        self, task: Located, architecture: str, encoder: str, options: dict[str, Any]
    ) -> nn.Module:
        weights, options = bool(options) or None, dict(options)
        if architecture == "unet":
            options["decoder_channels"] = UNET_WIDTHS
        if encoder.startswith("swin"):
            options["strict_img_size"] = False
        elif architecture == "dpt" and "_patch" in encoder:
            # smp's DPT fails on patches of 14 pixels. timm resamples their weights.
            options |= {"dynamic_img_size": True, "patch_size": 16}
        body = smp.create_model(architecture, f"tu-{encoder}", weights, 3, task.channels, **options)
        if architecture == "unet":
            # The finest blocks are slow, being bound by memory. One layer that answers for
            # several pixels at once takes their place.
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
            f"There is no architecture {name!r}. Set NEXTLABEL_ARCHITECTURE to one of: "
            f"{', '.join(smp.MODEL_ARCHITECTURES_MAPPING)}."
        )
    return plain
