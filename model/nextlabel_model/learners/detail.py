"""What a patch's features lose: where within it the dark, bright and rough places are."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pixel_shuffle, pixel_unshuffle

from nextlabel_model.learners.filters import gaussian_blur
from nextlabel_model.learners.view import PATCH

CUES, CELLS = 3, 4
_GREY = torch.tensor([0.299, 0.587, 0.114])
_EDGES = torch.arange(2 * CELLS + 1)[:, None] * PATCH / (2 * CELLS) - torch.arange(PATCH)
_ALONG = _EDGES.clamp(0, 1).diff(dim=0) * 2 * CELLS / PATCH
_SHRINK = torch.kron(_ALONG, _ALONG)
"""From a patch's pixels to the means of its half cells."""


def fine_detail(image: Tensor) -> Tensor:
    """(CUES, CELLS * CELLS, patches): each cell's contrast nearby and further off, and its grain.

    The (height, width, 3) image holds whole patches. Each cue is measured against what is usual in
    it, so the lamp does not matter.
    """
    patches = pixel_unshuffle((image.float() @ _GREY)[None, None], PATCH)
    fine = pixel_shuffle(torch.einsum("fp,nprc->nfrc", _SHRINK, patches), 2 * CELLS)[0]
    tone, grain = (
        avg_pool2d(plane[None], 2)[0] for plane in (fine, (fine - gaussian_blur(fine, 1)).abs())
    )
    both = torch.cat([tone, grain])
    cues = torch.cat(
        [tone - gaussian_blur(tone, 1.2), gaussian_blur(both, 0.7) - gaussian_blur(both, 4)]
    )
    sizes = cues.flatten(1).abs()
    median = sizes.topk(sizes.shape[1] // 2, largest=False, sorted=False).values.amax(1)
    cues = cues / (3 * median + 0.6)[:, None, None]
    cues = 1.5 * cues.sign() * (cues.abs() + (cues * cues + 1).sqrt()).log()  # arcsinh
    return pixel_unshuffle(cues[:, None], CELLS).flatten(2)
