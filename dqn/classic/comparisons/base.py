"""What the comparisons have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.table import Column, Table

from dqn.classic.checks import check_at_least
from dqn.values import setting


@dataclass(frozen=True)
class Comparison(ABC):
    out: Path | None = setting(
        None, "where to save the plot: .png, .svg or .pdf. If not given, classic-<comparison>.png"
    )

    @abstractmethod
    def run(self) -> tuple[Table, Figure]: ...


@dataclass(frozen=True)
class SeededComparison(Comparison):
    seed: int = setting(0, "the same seed gives the same table and plot")

    def seeds(self, runs: int) -> list[int]:
        """A seed for each run. They are not consecutive, so that seeds 0 and 1 share no runs."""
        check_at_least(0, seed=self.seed)
        check_at_least(2, runs=runs)
        return np.random.SeedSequence(self.seed).generate_state(runs).tolist()


def new_table(title: str, label: str, *figures: str) -> Table:
    return Table(label, *(Column(header, justify="right") for header in figures), title=title)


def new_figure(height: float = 4.5) -> Figure:
    return Figure(figsize=(9, height), layout="constrained")


def mean_and_error(runs: np.ndarray, decimals: int) -> str:
    """The mean of independent runs ± its standard error."""
    return f"{runs.mean():.{decimals}f} ± {runs.std(ddof=1) / np.sqrt(len(runs)):.{decimals}f}"
