"""The fine-tuned model: a network that sees the pixels themselves. It never sees fold 0."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextlabel_model.device import Device
from nextlabel_model.errors import TrainingError
from nextlabel_model.folds import VALIDATION, spread
from nextlabel_model.frames import Bytes, Example, Floats, Frame, Size
from nextlabel_model.learners.crops import Batch, Crops
from nextlabel_model.learners.features import Features
from nextlabel_model.learners.networks import Network, architecture_name
from nextlabel_model.learners.pretrained import full_name
from nextlabel_model.learners.view import View, choose_view
from nextlabel_model.learners.viewing import TILE, Answer, Tone, decode, look
from nextlabel_model.resampling import resize
from nextlabel_model.synthetic.source import Synthetic
from nextlabel_model.tasks import Located, Task
from nextlabel_model.tasks.masks import Masks

SMALLEST_BATCH, SMALLEST_TILE = 2, 128  # that running out of memory may lead to
SETTLED = 0.1  # of a run: until then, a false alarm says nothing
GENTLE = 0.1  # the share of the rate that an encoder without batch norm can bear


@dataclass(frozen=True)
class Recipe:
    architecture: str = "unet"
    encoder: str = "resnet18.a1_in1k"
    largest_crop: int = 128
    detail: float = 1
    batch_pixels: int = 8 * 128**2
    steps: int = 400
    minutes: float = 3.0
    learning_rate: float = 1.5e-3
    dropout: float = 0

    @classmethod
    def choose(cls, device: Device, **chosen: Any) -> "Recipe":
        """The device's default, with whatever is not None in `chosen`."""
        usual = cls() if device.place.type == "cpu" else ON_GPU
        recipe = replace(usual, **{key: value for key, value in chosen.items() if value})
        names = architecture_name(recipe.architecture), full_name(recipe.encoder)
        return replace(recipe, architecture=names[0], encoder=names[1])

    def batch(self, view: View) -> int:
        return max(round(self.batch_pixels / math.prod(view.crop)), 6)

    def continues(self, settings: Mapping[str, Any]) -> bool:
        """Whether the weights of a model with those settings fit this recipe's network."""
        earlier = Recipe(**settings["recipe"])
        return (earlier.architecture, earlier.encoder) == (self.architecture, self.encoder)


ON_GPU = Recipe("unet", "convnext_tiny.fb_in22k", 320, 2, 16 * 256**2, 1500)


@dataclass(frozen=True)
class WarmStart:
    weights: Mapping[str, NDArray[Any]]
    classes: Sequence[str]
    """Those that the weights know, by today's names."""


class Finetuned:
    name = "finetuned"
    has_heads = False

    def __init__(
        self, task: Task, recipe: Recipe, view: View, features: Features, *, fresh: bool
    ) -> None:
        self.task, self.thresholds = task, [task.usual_threshold] * len(task.classes)
        self._recipe, self.view, self._device, self._steps_run = recipe, view, features.device, 0
        self._synthetic: dict[str, Any] | None = None
        self._features, folder = features, features.weights_folder
        self._network = Network(
            task, recipe.architecture, recipe.encoder, folder, fresh=fresh, thin=view.thin
        )
        if recipe.dropout:
            self._network.add_dropout(recipe.dropout)
        self._network.to(self._device.place, memory_format=self._device.layout).eval()  # type: ignore[call-overload]

    @classmethod
    def fit(
        cls,
        task: Task,
        examples: Sequence[Example],
        recipe: Recipe,
        features: Features,
        seed: int,
        start: WarmStart | None = None,
        progress: Callable[[float], None] = lambda done: None,
        synthetic: Synthetic | None = None,
    ) -> "Finetuned":
        """Train from `start`, or from a pretrained encoder. With `synthetic`, it needs no label."""
        began = time.monotonic()
        training = [example for example in examples if example.fold != VALIDATION]
        shown = training + (synthetic.sample() if synthetic else [])
        if not task.can_learn(example.present for example in shown):
            raise TrainingError(f"Training needs {task.needs}, outside the validation fold.")
        torch.manual_seed(seed)
        sample = spread([example for example in shown if example.present], 80)
        view = choose_view(task, sample, recipe.largest_crop, recipe.detail)
        model = cls(task, recipe, view, features, fresh=start is None)
        if start:
            model._load(start)
        rng = np.random.default_rng(seed)
        crops = Crops(task, view, recipe.batch(view), training, synthetic, recipe.steps)
        model._train(crops, rng, began + 60 * recipe.minutes, progress)
        if synthetic:
            model._synthetic = synthetic.describe() | {"drawn": crops.synthetic_drawn}
        return model

    @classmethod
    def restore(
        cls,
        task: Task,
        settings: Mapping[str, Any],
        weights: Mapping[str, NDArray[Any]],
        features: Features,
    ) -> "Finetuned":
        recipe, view = Recipe(**settings["recipe"]), View(**settings["view"])
        model = cls(task, recipe, view, features, fresh=False)
        model._load(WarmStart(weights, task.classes))
        model._steps_run, model._synthetic = settings["steps_run"], settings.get("synthetic")
        return model

    def widened(self, task: Task) -> "Finetuned":
        """The same model for a task with more classes, of which it has learned nothing."""
        model = Finetuned(task, self._recipe, self.view, self._features, fresh=False)
        model._load(WarmStart(self.weights(), self.task.classes))
        return model

    def settings(self) -> dict[str, Any]:
        parts = {"recipe": asdict(self._recipe), "view": asdict(self.view)}
        return parts | {"steps_run": self._steps_run, "synthetic": self._synthetic}

    def weights(self) -> dict[str, NDArray[Any]]:
        state = self._network.state_dict()
        return {name: tensor.cpu().contiguous().numpy() for name, tensor in state.items()}

    def predict(self, frame: Frame, unseen: int | None = None) -> Any:
        pixels, tile = frame.pixels(), TILE
        while True:
            try:
                answers = look(self.task, self.view, pixels, self._run, tile)
                return decode(self.task, answers, frame.size)
            except torch.OutOfMemoryError:
                tile = _halved(tile, SMALLEST_TILE)

    def graph(self) -> "_Graph":
        return _Graph(self.task, self._network, self._device)

    def opinions(
        self, pixels: Bytes, size: Size, passes: int, of: Callable[[Floats], Floats] = np.asarray
    ) -> Floats:
        """(passes, channels, *size) probabilities, or means of the planes that `of` makes of them.

        Several passes are made with dropout on.
        """
        opinions = []
        self._network.sampling = passes > 1
        for _ in range(passes):
            whole = None
            for tile, (grid, _) in look(self.task, self.view, pixels, self._run):
                small, planes = tile.scaled(np.divide(size, pixels.shape[:2])), of(grid)
                whole = np.zeros((len(planes), *size), np.float32) if whole is None else whole
                for plane, own in zip(planes, whole, strict=True):
                    own[small.own] = resize(plane, small.seen_size)[small.own_in_seen]
            opinions.append(whole)
        self._network.sampling = False
        return np.array(opinions, np.float32)

    @torch.no_grad()
    def _run(self, pixels: Bytes, lighting: Tone) -> Answer:
        inputs = (torch.tensor(one, device=self._device.place) for one in (pixels, lighting))
        return Answer(*(part.cpu().numpy() for part in self.graph()(*inputs)))

    def _load(self, start: WarmStart) -> None:
        """Each class takes the last layer's rows of its name. A new class keeps fresh ones."""
        state = {name: torch.tensor(weight) for name, weight in start.weights.items()}
        extra = self.task.channels - len(self.task.classes) - 1
        known = [at for at, name in enumerate(self.task.classes) if name in start.classes]
        mine = [0, *(at + 1 for at in known), *range(-extra, 0)]
        theirs = [
            0,
            *(start.classes.index(self.task.classes[at]) + 1 for at in known),
            *range(-extra, 0),
        ]
        last = set(self._network.last_layer.parameters())
        for name, parameter in self._network.named_parameters():
            if parameter in last:
                rows = parameter.detach().cpu().clone().unflatten(0, (self.task.channels, -1))
                rows[mine] = state[name].unflatten(0, (-1, rows.shape[1]))[theirs]
                state[name] = rows.flatten(0, 1)
        own = self._network.state_dict()  # only a network for thin lines has that layer
        self._network.load_state_dict(
            {name: state.get(name, own[name]) if "_ink" in name else state[name] for name in own}
        )

    def _train(
        self,
        crops: Crops,
        rng: np.random.Generator,
        deadline: float,
        progress: Callable[[float], None],
    ) -> None:
        recipe, place = self._recipe, self._device.place
        encoder = self._network.pretrained_parameters()
        rest = [p for p in self._network.parameters() if p not in set(encoder)]
        share = 1 if self._network.encoder_has_batch_norm else GENTLE
        groups: list[dict[str, Any]] = [
            {"params": rest, "share": 1},
            {"params": encoder, "share": share},
        ]
        optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
        scaler = torch.amp.GradScaler(place.type, enabled=self._device.dtype == torch.float16)
        batches = crops.batches(rng, self._device.loaders)
        self._network.train()
        began, done = time.monotonic(), 0.0
        while done < 1:
            # The schedule follows whichever runs out first, so a slow machine still anneals.
            rate = recipe.learning_rate * min(1, (self._steps_run + 1) / 10, (1 - done) / 0.7)
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
            optimiser.zero_grad()
            batch = next(batches)
            try:
                self._backward(batch, scaler, crops if done > SETTLED else None)
            except torch.OutOfMemoryError:
                # Batches that were cut before the last halving are still to come.
                crops.batch = min(crops.batch, _halved(len(batch.crops), SMALLEST_BATCH))
                continue
            scaler.step(optimiser)
            scaler.update()
            self._steps_run += 1
            spent = (time.monotonic() - began) / max(deadline - began, 1e-3)
            done = min(1, max(self._steps_run / recipe.steps, spent))
            progress(done)
        optimiser.zero_grad()
        self._network.eval()

    def _backward(self, batch: Batch, scaler: torch.amp.GradScaler, told: Crops | None) -> None:
        """`told` hears of the false alarms."""
        logits = self.graph().logits(torch.from_numpy(batch.inputs))[0].transpose(0, 1)
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format)
        targets = torch.from_numpy(batch.targets).to(self._device.place)
        loss = self.task.loss(logits.flatten(1)[None], targets.flatten(1)[None])
        torch.autograd.backward(scaler.scale(loss))
        # Only now, since reading a value makes the CPU wait for a GPU.
        if not loss.isfinite():
            raise TrainingError(
                f"The loss was not finite at step {self._steps_run}, so the model was "
                "dropped. If this repeats, set NEXTLABEL_HALF_PRECISION=false."
            )
        if told and isinstance(self.task, Located):
            shares = logits.detach()[: len(self.task.classes) + 1]
            told.note_alarms(batch.crops, (1 - shares.softmax(0)[0]).cpu().numpy())


def _halved(size: int, least: int) -> int:
    if size <= least:
        raise TrainingError(
            "The device runs out of memory on the least that it can be given. Free some of it, or "
            "choose a smaller NEXTLABEL_ENCODER."
        ) from None
    return max(size // 2, least)


class _Graph(torch.nn.Module):
    def __init__(self, task: Task, network: Network, device: Device) -> None:
        super().__init__()
        self._task, self.network, self._device = task, network, device

    def forward(self, image: Tensor, tone: Tensor) -> tuple[Tensor, Tensor]:
        logits, features = self.logits((image[None].float() - tone[0]) / tone[1])
        probabilities = self._task.probabilities(logits.float().contiguous())
        return probabilities[0], features[0].permute(1, 2, 0).float()

    def logits(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Of (batch, height, width, 3) normalised images, with the encoder's features."""
        batch = batch.permute(0, 3, 1, 2).to(self._device.place, memory_format=self._device.layout)
        with self._device.autocast():
            answer: tuple[Tensor, Tensor] = self.network(batch)
        return answer


def try_recipe(recipe: Recipe, features: Features) -> None:
    """Raise unless its network can be built and run."""
    model = Finetuned(Masks(("object",)), recipe, View(128, 128, 1), features, fresh=True)
    model.predict(Frame("", (32, 32), lambda: np.zeros((32, 32, 3), np.uint8)))
