"""The three weightings of the policy gradient in the 5×5 gridworld."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from dqn.classic.checks import check_at_least
from dqn.classic.comparisons.base import SeededComparison, mean_and_error, new_figure, new_table
from dqn.classic.mdp import value_iteration
from dqn.classic.policy_gradient import WEIGHTINGS, Task, Weighting, ascend, sample_gradients
from dqn.classic.worlds import gridworld
from dqn.values import setting


@dataclass(frozen=True)
class PolicyGradient(SeededComparison):
    """Policy gradient weighted by the return, by Q and by the advantage, in the 5×5 gridworld."""

    runs: int = setting(15, "independent runs of each weighting")
    updates: int = setting(100, "gradient steps in each run")
    episodes: int = setting(4, "episodes sampled for each update")
    step_size: float = setting(0.1, "α, the learning rate")
    momentum: float = setting(
        0.9, "μ, the share of the last step that is repeated. 0 is plain gradient ascent"
    )

    def run(self) -> tuple[Table, Figure]:
        check_at_least(1, updates=self.updates)
        mdp = gridworld()
        task = Task(mdp, start=np.full(mdp.states, 1 / mdp.states))
        optimum = task.start @ value_iteration(mdp, task.discount).max(axis=1)

        title = f"Policy gradient in the gridworld, {self.runs} runs"
        table = new_table(title, "weighting", "variance at the start", f"value after {self.updates} updates")
        figure = new_figure()
        axes = figure.subplots()
        for weighting in WEIGHTINGS:
            values = np.array([self._values(task, weighting, seed) for seed in self.seeds(self.runs)])
            variance = self._variance(task, weighting)
            table.add_row(weighting, f"{variance:.1f}", mean_and_error(values[:, -1], 2))
            updates = range(1, self.updates + 1)
            axes.plot(updates, values.mean(axis=0), label=weighting)
            axes.fill_between(updates, values.min(axis=0), values.max(axis=0), alpha=0.15)
        table.caption = f"The optimal policy's value is {optimum:.2f}."
        axes.axhline(optimum, color="grey", linestyle="--", label="optimal")
        axes.set(title=title, xlabel="update", ylabel="exact value: mean and range of the runs")
        axes.legend(loc="lower right")
        return table, figure

    def _values(self, task: Task, weighting: Weighting, seed: int) -> list[float]:
        ascent = ascend(task, weighting, self.episodes, self.step_size, self.momentum, seed)
        return [task.value(logits) for logits in islice(ascent, self.updates)]

    def _variance(self, task: Task, weighting: Weighting) -> float:
        """Of one episode's gradient under the uniform policy, summed over the logits."""
        logits = np.zeros_like(task.mdp.rewards)
        gradients = sample_gradients(task, logits, weighting, 2000, np.random.default_rng(self.seed))
        return gradients.var(axis=0).sum()
