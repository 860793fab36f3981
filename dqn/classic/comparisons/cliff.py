"""SARSA and Q-learning on CliffWalking."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from dqn.classic.checks import check_positive
from dqn.classic.comparisons.base import SeededComparison, mean_and_error, new_figure, new_table
from dqn.classic.temporal_difference import Settings, q_learning, sarsa
from dqn.values import setting

ROWS, COLUMNS = 4, 12
GOAL = (ROWS - 1, COLUMNS - 1)


@dataclass(frozen=True)
class Cliff(SeededComparison):
    """SARSA and Q-learning on CliffWalking: the safer path against the shortest."""

    runs: int = setting(10, "independent runs of each method")
    episodes: int = setting(400, "episodes in each run")
    epsilon: float = setting(0.1, "the chance of a random action while learning")
    step_size: float = setting(0.25, "α, how far a value moves towards its target")

    def run(self) -> tuple[Table, Figure]:
        check_positive(step_size=self.step_size)
        runs = [
            Settings(self.episodes, epsilon=self.epsilon, step_size=self.step_size, seed=seed)
            for seed in self.seeds(self.runs)
        ]
        title = f"CliffWalking, ε = {self.epsilon:g}, {self.runs} runs"
        table = new_table(title, "method", "score, last quarter", "greedy path: steps in each run")
        figure = new_figure(height=3.5)
        curves, grid = figure.subplots(1, 2)
        # The time limit is for settings, such as ε = 1, under which the goal is all but never found.
        env = gym.make("CliffWalking-v1", max_episode_steps=500)
        # The first episodes score so badly that showing them would flatten the rest of the plot.
        floor = -150.0
        for offset, name, method in ((-0.08, "SARSA", sarsa), (0.08, "Q-learning", q_learning)):
            learned = [method(env, settings) for settings in runs]
            scores = np.array([run.scores for run in learned])
            paths = [greedy_path(env, run.q) for run in learned]
            steps = " ".join(str(len(path) - 1) if path[-1] == GOAL else "loops" for path in paths)
            table.add_row(name, mean_and_error(scores[:, 3 * self.episodes // 4 :].mean(axis=1), 1), steps)
            curve = _trailing_means(scores.mean(axis=0), 20)
            floor = min(floor, 2 * curve[-1])
            (line,) = curves.plot(curve, label=name)
            for path in paths:
                rows, columns = np.transpose(path) + offset
                grid.plot(columns, rows, color=line.get_color(), alpha=0.4, linewidth=3)

        figure.suptitle(title)
        curves.set(xlabel="episode", ylabel="score, mean of 20 episodes", ylim=(floor, 0))
        curves.legend(loc="lower right")
        grid.fill_between([0.5, COLUMNS - 1.5], ROWS - 1.5, ROWS - 0.5, color="lightgrey")
        for column, label in ((0, "S"), ((COLUMNS - 1) / 2, "cliff"), (COLUMNS - 1, "G")):
            grid.text(column, ROWS - 0.8, label, ha="center", va="center")
        grid.set(title="each run's greedy path", aspect="equal", xticks=[], yticks=[])
        grid.set(xlim=(-0.5, COLUMNS - 0.5), ylim=(ROWS - 0.5, -0.5))
        return table, figure


def greedy_path(env: gym.Env, q: np.ndarray) -> list[tuple[int, int]]:
    """The cells (row, column) from the start to the goal, or to where the path would repeat itself."""
    state, _ = env.reset()
    path: list[tuple[int, int]] = []
    while GOAL not in path and divmod(state, COLUMNS) not in path:
        path.append(divmod(state, COLUMNS))
        state, *_ = env.step(int(q[state].argmax()))
    return path


def _trailing_means(values: np.ndarray, window: int) -> list[float]:
    return [values[max(0, end - window) : end].mean() for end in range(1, len(values) + 1)]
