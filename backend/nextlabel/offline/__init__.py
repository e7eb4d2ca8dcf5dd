"""Training, predicting and ranking on folders, with no Label Studio."""

from nextlabel.offline.model import Model, load
from nextlabel.offline.ranking import rank
from nextlabel.offline.training import train

__all__ = ["Model", "load", "rank", "train"]
