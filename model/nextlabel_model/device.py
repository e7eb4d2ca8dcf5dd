"""Where the networks run, and in which precision."""

import os
from dataclasses import dataclass

import torch

MAX_LOADERS = 6


@dataclass(frozen=True)
class Device:
    place: torch.device
    dtype: torch.dtype
    layout: torch.memory_format

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.place.type, self.dtype, enabled=self.dtype != torch.float32)

    @property
    def loaders(self) -> int:
        """The threads that cut training crops. On a CPU, the network needs the cores."""
        return 0 if self.place.type == "cpu" else min(os.cpu_count() or 1, MAX_LOADERS)

    def __str__(self) -> str:
        return f"{self.place} ({str(self.dtype).removeprefix('torch.')})"


def choose_device(name: str = "auto", *, half: bool = True) -> Device:
    """The best device at hand, in 16 bits only where the hardware computes in them."""
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    name = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if name not in available:
        raise ValueError(
            f"There is no device {name!r} here. Set NEXTLABEL_DEVICE to auto or to one of: "
            f"{', '.join(available)}."
        )
    place = torch.device(name)
    dtype = _fastest_dtype(place) if half else torch.float32
    # oneDNN prefers channels_last in any precision; cuDNN only on tensor cores.
    last = place.type == "cpu" or dtype != torch.float32
    return Device(place, dtype, torch.channels_last if last else torch.contiguous_format)


def _fastest_dtype(place: torch.device) -> torch.dtype:
    if place.type == "cuda":
        major, _ = torch.cuda.get_device_capability(place)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    # Without these instructions bf16 is emulated, and slower than fp32.
    if place.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32
