"""The bandit methods on Sutton and Barto's testbed."""

from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from rich.table import Table

from dqn.classic.bandits import (
    UCB,
    Averages,
    Bandit,
    EpsilonGreedy,
    Greedy,
    Pursuit,
    ReinforcementComparison,
    play_testbed,
)
from dqn.classic.comparisons.base import SeededComparison, new_figure, new_table
from dqn.values import setting


@dataclass(frozen=True)
class Bandits(SeededComparison):
    """Greedy, ε-greedy, UCB, pursuit and reinforcement comparison on the 10-armed testbed."""

    problems: int = setting(2000, "random problems to average over")
    arms: int = setting(10, "arms in each problem")
    rounds: int = setting(1000, "pulls in each problem")

    def run(self) -> tuple[Table, Figure]:
        title = f"{self.arms}-armed testbed, {self.problems:,} problems"
        table = new_table(title, "method", f"optimal in round {self.rounds:,}", "mean reward")
        figure = new_figure()
        axes = figure.subplots()
        for name, bandit in self._methods().items():
            curves = play_testbed(bandit, self.rounds, self.seed)
            table.add_row(name, f"{curves.optimal_share[-1]:.1%}", f"{curves.reward.mean():.2f}")
            axes.plot(range(1, self.rounds + 1), curves.optimal_share, label=name, linewidth=1)
        axes.set(title=title, xlabel="round", ylabel="optimal actions", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="lower right", ncols=2)
        return table, figure

    def _methods(self) -> dict[str, Bandit]:
        shape = self.problems, self.arms
        return {
            "greedy": Greedy(Averages(*shape)),
            "ε-greedy, ε = 0.1": EpsilonGreedy(Averages(*shape), epsilon=0.1),
            "ε-greedy, ε = 0.99^t": EpsilonGreedy(Averages(*shape), epsilon=1.0, decay=0.99),
            "UCB, c = 1": UCB(Averages(*shape), c=1.0),
            "pursuit, β = 0.01": Pursuit(Averages(*shape), rate=0.01),
            "reinforcement comparison": ReinforcementComparison(Averages(*shape, step_size=0.02), 0.1),
        }
