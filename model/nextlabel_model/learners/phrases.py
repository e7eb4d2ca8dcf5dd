"""Boxes from a phrase for each class, by OWL-ViT. It learns nothing."""

import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from nextlabel_model.device import Device
from nextlabel_model.errors import ModelError
from nextlabel_model.frames import Frame
from nextlabel_model.learners.features import Features
from nextlabel_model.resampling import resize
from nextlabel_model.tasks import Task
from nextlabel_model.tasks.boxes import FAINTEST, Detections, distinct

DETECTOR = "google/owlvit-base-patch32"
SIDE, TOKENS = 768, 16


class Phrases:
    name = "phrases"
    has_heads = False

    def __init__(self, task: Task, phrases: Mapping[str, str], features: Features) -> None:
        """`phrases` are by class. A class with none gets no boxes."""
        self.task, self.thresholds = task, [task.usual_threshold] * len(task.classes)
        self._phrases, self._device = dict(phrases), features.device
        self._channels = np.array([task.classes.index(name) + 1 for name in phrases])
        self._detector, self._processor = _detector(features.device, features.weights_folder)
        words = self._processor.tokenizer(
            list(phrases.values()), padding="max_length", max_length=TOKENS, truncation=True
        )
        with torch.no_grad():
            given = {
                name: torch.tensor(own, device=self._device.place) for name, own in words.items()
            }
            model = self._detector.owlvit
            self._queries = model.text_projection(model.text_model(**given)[1])[None]
        self._found: LRUCache[str, Detections] = LRUCache(256)
        self._turn = threading.Lock()

    @classmethod
    def restore(
        cls, task: Task, settings: Mapping[str, Any], weights: Mapping[str, Any], features: Features
    ) -> "Phrases":
        return cls(task, settings["phrases"], features)

    def settings(self) -> dict[str, Any]:
        return {"detector": DETECTOR, "phrases": self._phrases}

    def weights(self) -> dict[str, NDArray[Any]]:
        return {}

    def predict(self, frame: Frame, unseen: int | None = None) -> Detections:
        with self._turn:
            if frame.key not in self._found:
                self._found[frame.key] = self._detect(frame)
            return self._found[frame.key]

    @torch.no_grad()
    def _detect(self, frame: Frame) -> Detections:
        tones = self._processor.image_processor
        pixels = (resize(frame.pixels(), (SIDE, SIDE)) / 255 - tones.image_mean) / tones.image_std
        batch = torch.tensor(pixels, dtype=torch.float32, device=self._device.place)
        with self._device.autocast():
            grid = self._detector.image_embedder(batch.permute(2, 0, 1)[None])[0].float()
        logits = self._detector.class_predictor(grid.flatten(1, 2), self._queries)[0][0]
        boxes = self._detector.box_predictor(grid.flatten(1, 2), grid)[0].cpu().numpy()
        # Its chances run low: 0.1 is a find. Their roots are on the scale of our own models'.
        sure, best = (own.cpu().numpy() for own in logits.sigmoid().sqrt().max(1))
        corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
        xyxy = corners.clip(0, 1) * np.tile(np.array(frame.size[::-1], np.float32), 2)
        found = Detections(xyxy, self._channels[best], sure, size=frame.size)
        return distinct(found[sure >= FAINTEST])


def fetch_detector(folder: Path) -> Path:
    try:
        files = ["*.json", "*.txt", "*.safetensors"]
        return Path(snapshot_download(DETECTOR, allow_patterns=files, local_dir=folder / DETECTOR))
    except OSError as error:
        raise ModelError(f"{DETECTOR} could not be downloaded ({type(error).__name__}).") from error


@cache
def _detector(device: Device, folder: Path | None) -> tuple[Any, Any]:
    try:
        import transformers
    except ImportError:
        raise ModelError(
            "Phrases need an extra. In nextlabel's folder, run: pip install '.[phrases]'"
        ) from None
    source = str(folder / DETECTOR) if folder else DETECTOR
    try:
        detector: Any = transformers.OwlViTForObjectDetection.from_pretrained(
            source, use_safetensors=True, local_files_only=bool(folder)
        )
        processor = transformers.OwlViTProcessor.from_pretrained(source)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{source} could not be loaded ({type(error).__name__}). Let this machine reach "
            "huggingface.co once, or fetch it elsewhere with `nextlabel weights --phrases --out "
            "DIR` and set NEXTLABEL_WEIGHTS_DIR."
        ) from error
    return detector.eval().to(device.place), processor
