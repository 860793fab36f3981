"""The exact values of the random and the optimal policy in the 5×5 gridworld."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.table import Table

from dqn.classic.comparisons.base import Comparison, new_figure, new_table
from dqn.classic.mdp import state_values, value_iteration
from dqn.classic.policies import greedy_policy
from dqn.classic.worlds import GRID_MOVES, GRID_SHAPE, gridworld
from dqn.values import setting


@dataclass(frozen=True)
class Gridworld(Comparison):
    """The Bellman equations and value iteration in Sutton and Barto's 5×5 gridworld."""

    discount: float = setting(0.9, "γ, from 0 to below 1")

    def run(self) -> tuple[Table, Figure]:
        mdp = gridworld()
        q = value_iteration(mdp, self.discount)
        random_policy = np.full(q.shape, 1 / mdp.actions)
        random_values = state_values(mdp, random_policy, self.discount).reshape(GRID_SHAPE)
        best_values = q.max(axis=1).reshape(GRID_SHAPE)
        arrows = np.array(list(GRID_MOVES))
        # Equally good moves can differ by rounding.
        best_moves = ["".join(arrows[chances > 0]) for chances in greedy_policy(q, tolerance=1e-8)]
        grids = {
            "V, random policy": np.char.mod("%.1f", random_values),
            "V*": np.char.mod("%.1f", best_values),
            "optimal actions": np.reshape(best_moves, GRID_SHAPE),
        }

        title = f"Gridworld, γ = {self.discount:g}"
        table = new_table(title, "", *(f"column {column}" for column in range(GRID_SHAPE[1])))
        for name, grid in grids.items():
            for row, cells in enumerate(grid):
                table.add_row("" if row else name, *cells)
            table.add_section()

        figure = new_figure(height=3.5)
        figure.suptitle(title)
        shades = random_values, best_values, best_values
        for axes, shade, (name, grid) in zip(figure.subplots(1, 3), shades, grids.items(), strict=True):
            _draw_grid(axes, name, shade, grid)
        return table, figure


def _draw_grid(axes: Axes, title: str, shade: np.ndarray, labels: np.ndarray) -> None:
    axes.imshow(shade, cmap="Blues", alpha=0.6)
    axes.set(title=title, xticks=[], yticks=[])
    for (row, column), label in np.ndenumerate(labels):
        axes.text(column, row, label, ha="center", va="center")
