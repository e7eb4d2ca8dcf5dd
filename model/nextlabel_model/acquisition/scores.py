"""From probabilities and features to one number, and one vector, per image."""

import numpy as np

from nextlabel_model.frames import Floats


def entropy(probabilities: Floats) -> Floats:
    """Over the first axis, scaled to lie between 0 and 1."""
    p = probabilities.clip(1e-7, 1)
    nats: Floats = -(p * np.log(p)).sum(0)
    return nats / np.float32(np.log(max(len(p), 2)))


def pool_doubt(doubt: Floats, depth: int = 32) -> float:
    """The mean of the most doubtful cells, the k-th of them weighted by 1 / k.

    A mean over the whole image would drown a ten-pixel defect, and a maximum would not tell one
    stray cell from a whole doubtful object.
    """
    depth = min(depth, doubt.size)
    top = np.sort(np.partition(doubt, -depth, axis=None)[-depth:])[::-1]
    return float(np.average(top, weights=1 / np.arange(1, depth + 1)))


def doubted_look(patches: Floats, doubt: Floats, depth: int = 4) -> Floats:
    """A unit vector for what the most doubtful of (n, d) patches look like."""
    top = np.argsort(-doubt)[:depth]
    look: Floats = (doubt[top] + np.float32(1e-9)) @ patches[top]
    return look / np.float32(np.linalg.norm(look) + 1e-30)


def novelty(patches: Floats, familiar: Floats) -> Floats:
    """Each of (n, d) patches' distance to the nearest of (m, d), squashed to between 0 and 1."""
    nearest = (patches @ familiar.T - np.einsum("md,md->m", familiar, familiar) / 2).max(1)
    squared: Floats = ((patches**2).sum(1) - 2 * nearest).clip(0) / patches.shape[1]
    return squared / (squared + 1)
