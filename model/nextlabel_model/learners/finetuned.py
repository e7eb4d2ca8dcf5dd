"""The fine-tuned model: an smp network at the image's own resolution. It never sees fold 0."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import segmentation_models_pytorch as smp
import torch
from numpy.typing import NDArray
from torch.nn.functional import pad

from nextlabel_model.device import Device
from nextlabel_model.folds import VALIDATION
from nextlabel_model.frames import Bytes, Example, Frame
from nextlabel_model.learners.crops import crop_batches, tone
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.learner import TrainingError
from nextlabel_model.tasks import Task
from nextlabel_model.tiling import predict_in_tiles

STRIDE = 32


@dataclass(frozen=True)
class Recipe:
    encoder: str = "resnet18"
    crop: int = 128
    batch: int = 8
    steps: int = 300
    minutes: float = 3.0
    learning_rate: float = 1e-3

    @classmethod
    def for_device(cls, device: Device) -> "Recipe":
        return cls() if device.place.type == "cpu" else cls(crop=256, batch=16, steps=1500)


class Finetuned:
    name = "finetuned"

    def __init__(self, task: Task, recipe: Recipe, device: Device, *, pretrained: bool) -> None:
        self.task, self.thresholds = task, [0.5] * len(task.classes)
        self._recipe, self._device, self._steps_run = recipe, device, 0
        try:
            network = smp.Unet(
                f"tu-{recipe.encoder}",
                encoder_weights=True if pretrained else None,
                decoder_channels=(128, 64, 32, 16, 16),
                classes=task.channels,
            )
        except OSError as error:
            raise TrainingError(
                f"The weights of {recipe.encoder} could not be downloaded "
                f"({type(error).__name__}). Let this machine reach huggingface.co once, or point "
                "HF_HOME at a copy of its cache."
            ) from error
        with torch.no_grad():
            # Start from "all background": the first steps then go to objects, not to the prior.
            network.segmentation_head[0].bias[0] = 3
        self._network = network.to(device.place, memory_format=device.layout).eval()

    @classmethod
    def fit(
        cls,
        task: Task,
        examples: Sequence[Example],
        recipe: Recipe,
        device: Device,
        seed: int,
        start: Mapping[str, NDArray[Any]] | None = None,
        progress: Callable[[float], None] = lambda done: None,
    ) -> "Finetuned":
        """Train from the `start` weights, or from a pretrained encoder."""
        training = [example for example in examples if example.fold != VALIDATION]
        if not any(example.present for example in training):
            raise TrainingError("No training image has an object drawn on it yet. Label one.")
        torch.manual_seed(seed)
        model = cls(task, recipe, device, pretrained=start is None)
        if start is not None:
            model._load(start)
        model._train(training, np.random.default_rng(seed), progress)
        return model

    @classmethod
    def restore(
        cls,
        task: Task,
        settings: Mapping[str, Any],
        weights: Mapping[str, NDArray[Any]],
        features: Features,
    ) -> "Finetuned":
        model = cls(task, Recipe(**settings["recipe"]), features.device, pretrained=False)
        model._load(weights)
        model._steps_run = settings["steps_run"]
        return model

    def settings(self) -> dict[str, Any]:
        return {"recipe": asdict(self._recipe), "steps_run": self._steps_run}

    def weights(self) -> dict[str, NDArray[Any]]:
        state = self._network.state_dict()
        return {name: tensor.cpu().contiguous().numpy() for name, tensor in state.items()}

    @torch.no_grad()
    def predict(self, frame: Frame, unseen: int | None = None) -> Bytes:
        pixels = frame.pixels()
        mean, spread = tone(pixels)

        def predict_tile(tile: Bytes) -> Bytes:
            height, width = tile.shape[:2]
            batch = torch.from_numpy(tile).to(self._device.place)[None].permute(0, 3, 1, 2)
            batch = pad((batch - mean) / spread, (0, -width % STRIDE, 0, -height % STRIDE))
            logits = self._forward(batch)[..., :height, :width]
            probabilities = self.task.probabilities(logits)[0].cpu().numpy()
            return self.task.output(probabilities, (height, width))

        return predict_in_tiles(predict_tile, pixels)

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        with self._device.autocast():
            logits: torch.Tensor = self._network(
                batch.to(self._device.place, memory_format=self._device.layout)
            )
        return logits.to(torch.float32, memory_format=torch.contiguous_format)

    def _load(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self._network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})

    def _train(
        self, examples: list[Example], rng: np.random.Generator, progress: Callable[[float], None]
    ) -> None:
        recipe, place = self._recipe, self._device.place
        optimiser = torch.optim.AdamW(self._network.parameters(), weight_decay=0.01, fused=True)
        scaler = torch.amp.GradScaler(place.type, enabled=self._device.dtype == torch.float16)
        batches = crop_batches(self.task, examples, recipe.crop, recipe.batch, rng)
        self._network.train()
        began, done = time.monotonic(), 0.0
        while done < 1:
            # The schedule follows whichever runs out first, so a slow machine still anneals.
            warm_up = min(1, (self._steps_run + 1) / 10)
            rate = recipe.learning_rate * warm_up * (1 + math.cos(math.pi * done)) / 2
            optimiser.param_groups[0]["lr"] = rate
            inputs, targets = map(torch.from_numpy, next(batches))
            loss = self.task.loss(self._forward(inputs), targets.to(place))
            if not loss.isfinite():
                raise TrainingError(
                    f"The loss was not finite at step {self._steps_run}, so the model was "
                    "dropped. If this repeats, set NEXTLABEL_HALF_PRECISION=false."
                )
            optimiser.zero_grad()
            torch.autograd.backward(scaler.scale(loss))
            scaler.step(optimiser)
            scaler.update()
            self._steps_run += 1
            spent = (time.monotonic() - began) / (60 * recipe.minutes)
            done = min(1, max(self._steps_run / recipe.steps, spent))
            progress(done)
        optimiser.zero_grad()
        self._network.eval()
