"""Errors whose message names the cause and the fix."""


class LearningError(Exception):
    pass


class ImageError(LearningError):
    """One image cannot be used. The others are not affected."""


class TrainingError(LearningError):
    """A model cannot be made from these labels or settings."""


class DatasetError(LearningError):
    """A folder of images or labels cannot be used."""


class ModelError(LearningError):
    """A stored model cannot be run or exported."""
