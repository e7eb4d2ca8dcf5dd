"""Several strategies' runs, beside random order's."""

from dataclasses import dataclass

from nextlabel_model.simulation.replay import Run
from nextlabel_model.simulation.savings import Interval, Saving, area_gain, label_saving


@dataclass(frozen=True)
class Study:
    """Each list of runs is by seed."""

    stops: list[int]
    random: list[Run]
    """These go on past the budget."""
    runs: dict[str, list[Run]]

    @property
    def budget(self) -> int:
        return self.stops[-1]

    def curves(self, name: str | None) -> list[list[float]]:
        """A strategy's or, for None, random order's up to the budget."""
        runs = self.random if name is None else self.runs[name]
        return [run.until(self.budget).score for run in runs]

    def scores(self, name: str | None) -> list[float]:
        """At the budget."""
        return [curve[-1] for curve in self.curves(name)]

    def saving(self, name: str) -> Saving:
        random = [run.score for run in self.random]
        return label_saving(self.scores(name), self.budget, self.random[0].labelled, random)

    def lead(self, name: str, over: str | None = None) -> Interval:
        """In the area under the curve, over another strategy or else over random order."""
        return area_gain(self.stops, self.curves(name), self.curves(over))
