"""Training, predicting, ranking and simulating, with no backend running."""

from nextlabel.offline.model import Model, load
from nextlabel.offline.ranking import rank
from nextlabel.offline.simulation import simulate
from nextlabel.offline.training import train

__all__ = ["Model", "load", "rank", "simulate", "train"]
