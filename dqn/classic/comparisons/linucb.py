"""LinUCB's click rate, measured on-line and estimated off-line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from dqn.classic.checks import check_at_least
from dqn.classic.comparisons.base import SeededComparison, mean_and_error, new_figure, new_table
from dqn.classic.contextual import Chooser, ClickWorld, Event, Uniform, play_online, replay_offline
from dqn.classic.linucb import HybridLinUCB, LinUCB
from dqn.values import setting

FEATURES, SHARED = 7, 4


@dataclass(frozen=True)
class Clicks(SeededComparison):
    """LinUCB and its hybrid form on simulated clicks, on-line and replayed from a uniform log."""

    runs: int = setting(30, "independent runs of each method, on-line and again off-line")
    rounds: int = setting(
        400, "events learned from in each run. Off-line, that takes about rounds × actions logged events"
    )
    actions: int = setting(5, "articles to choose from")
    alpha: float = setting(0.5, "α, the width of the confidence bound. 0 is greedy")

    def run(self) -> tuple[Table, Figure]:
        check_at_least(1, rounds=self.rounds)
        seeds = self.seeds(self.runs)
        world = ClickWorld(self.actions, FEATURES, SHARED, self.seed)
        methods: dict[str, Callable[..., Chooser]] = {
            "uniform": Uniform,
            "LinUCB": partial(LinUCB, self.actions, FEATURES, self.alpha),
            "hybrid LinUCB": partial(HybridLinUCB, self.actions, FEATURES, SHARED, self.alpha),
        }
        title = f"Click rate, {self.runs} runs of {self.rounds:,} rounds"
        table = new_table(title, "method", "on-line", "off-line estimate")
        figure = new_figure()
        axes = figure.subplots()
        rounds = np.arange(1, self.rounds + 1)
        for colour, (name, new_chooser) in enumerate(methods.items()):
            clicks = np.array([self._clicks(new_chooser, world, seed) for seed in seeds])
            online, offline = (clicks.cumsum(axis=-1) / rounds).swapaxes(0, 1)
            table.add_row(name, mean_and_error(online[:, -1], 3), mean_and_error(offline[:, -1], 3))
            axes.plot(rounds, online.mean(axis=0), f"C{colour}-", label=f"{name}, on-line")
            axes.plot(rounds, offline.mean(axis=0), f"C{colour}--", label=f"{name}, off-line")
        axes.set(title=title, xlabel="round", ylabel="click rate so far")
        figure.legend(loc="outside lower center", ncols=3)
        return table, figure

    def _clicks(self, new_chooser: Callable[..., Chooser], world: ClickWorld, seed: int) -> list[list[float]]:
        """One run's rewards on-line, and another's off-line."""
        rng = np.random.default_rng(seed)
        # The logger needs a seed of its own: with the same one, a uniform chooser would always agree.
        online_seed, offline_seed, logger_seed = rng.integers(2**32, size=3).tolist()
        log = play_online(Uniform(logger_seed), world, rng)
        return [
            self._rewards(play_online(new_chooser(seed=online_seed), world, rng)),
            self._rewards(replay_offline(new_chooser(seed=offline_seed), log)),
        ]

    def _rewards(self, events: Iterator[Event]) -> list[float]:
        return [event.reward for event in islice(events, self.rounds)]
