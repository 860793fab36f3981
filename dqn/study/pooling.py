"""Pooling runs that differ in nothing but the seed, at a step that all of them have reached."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dqn.protocol import Protocol
from dqn.runs.evaluations import EvaluationRow
from dqn.runs.plan import changed_settings, describe_setting
from dqn.study.results import Result

_POINTS = 50
_LEAST_GAMES_PER_POINT = 5


class Curve(NamedTuple):
    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray  # the worst seed
    high: np.ndarray


class Score(NamedTuple):
    """The last or best agents of a pool."""

    agent: str
    purpose: str  # final: fresh games; periodic: the games that also picked the best agent
    step: int
    protocol: Protocol
    games: int  # the fewest that any seed played
    by_seed: np.ndarray


@dataclass
class Pool:
    """One arm on one game: a run for each seed."""

    game: str
    arm: str
    runs: list[Result]
    diverged: int

    @property
    def step(self) -> int:
        return min(run.step for run in self.runs)

    @cached_property
    def training_curve(self) -> Curve:
        return _curve([run.episodes for run in self.runs], self.step, _LEAST_GAMES_PER_POINT)

    @cached_property
    def held_out_curve(self) -> Curve:
        return _curve([run.held_out for run in self.runs], self.step, 1)

    @cached_property
    def scores(self) -> list[Score]:
        """From the latest evaluation that every seed has, a final one before a periodic one."""
        evaluations = [_by_evaluation(run.evaluations) for run in self.runs]
        shared = set.intersection(*(set(each) for each in evaluations))
        lasts = [(step, purpose == "final") for step, purpose, agent in shared if agent == "last"]
        if not lasts:
            return []
        step, is_final = max(lasts)
        purpose = "final" if is_final else "periodic"
        scores = [self._score("last", step, [each[step, purpose, "last"] for each in evaluations])]
        if (step, "final", "best") in shared:
            return [*scores, self._score("best", step, [each[step, "final", "best"] for each in evaluations])]
        best = [_best_periodic(each, step) for each in evaluations]
        return [*scores, self._score("best", step, best)] if all(best) else scores

    def _score(self, agent: str, step: int, games_by_seed: list[list[EvaluationRow]]) -> Score:
        protocol = Protocol.of(self.runs[0].settings)
        # Early evaluations have a lower frame cap, which matters only if a game reached it.
        caps = [
            Protocol.read(row.protocol).max_frames for rows in games_by_seed for row in rows if row.cut_off
        ]
        protocol = protocol._replace(max_frames=min([protocol.max_frames, *caps]))
        means = np.array([_mean(rows) for rows in games_by_seed])
        return Score(agent, games_by_seed[0][0].purpose, step, protocol, min(map(len, games_by_seed)), means)


def pool(results: Sequence[Result]) -> tuple[list[Pool], list[Result]]:
    """The pools, and the runs left out because a longer one has the same settings and seed."""
    grouped: dict[tuple[str, str], dict[int, Result]] = defaultdict(dict)
    repeats = []
    for label, result in sorted(
        zip(arm_labels(results), results, strict=True), key=lambda pair: -pair[1].step
    ):
        if grouped[result.settings.game, label].setdefault(result.settings.seed, result) is not result:
            repeats.append(result)
    pools = []
    for (game, label), by_seed in sorted(grouped.items()):
        sound = [run for _, run in sorted(by_seed.items()) if run.state != "diverged" and run.step]
        if sound:
            pools.append(Pool(game, label, sound, sum(run.state == "diverged" for run in by_seed.values())))
    return pools, repeats


def arm_labels(results: Sequence[Result]) -> list[str]:
    """The preset, then each setting that any run of that preset has changed, then the --name."""
    varied: dict[str, set[str]] = defaultdict(set)
    for result in results:
        varied[result.settings.preset] |= changed_settings(asdict(result.settings)).keys()
    labels = []
    for result in results:
        preset, settings = result.settings.preset, asdict(result.settings)
        words = [describe_setting(name, value) for name, value in settings.items() if name in varied[preset]]
        labels.append(" ".join([preset, *words, *([f"({result.name})"] if result.name else [])]))
    return labels


def _curve(series: list[np.ndarray], last_step: int, least_per_point: int) -> Curve:
    """Each point is the mean over the steps since the point before; only points that all seeds have count."""
    series = [rows[rows[:, 0] <= last_step] for rows in series]
    points = max(1, min(_POINTS, min(map(len, series)) // least_per_point))
    ends = np.linspace(0, last_step, points + 1)[1:]
    bins = [np.searchsorted(ends, rows[:, 0]) for rows in series]
    counts = np.array([np.bincount(each, minlength=points) for each in bins])
    sums = np.array([np.bincount(each, rows[:, 1], points) for each, rows in zip(bins, series, strict=True)])
    whole = counts.all(0)
    means = sums[:, whole] / counts[:, whole]
    return Curve(ends[whole].round().astype(int), means.mean(0), means.min(0), means.max(0))


def _by_evaluation(rows: list[EvaluationRow]) -> dict[tuple[int, str, str], list[EvaluationRow]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.step, row.purpose, row.agent].append(row)
    return grouped


def _best_periodic(
    evaluations: dict[tuple[int, str, str], list[EvaluationRow]], up_to: int
) -> list[EvaluationRow]:
    # An agent that was scored again counts by its latest score.
    by_agent = {
        rows[0].agent_step: rows
        for (step, purpose, _), rows in sorted(evaluations.items())
        if step <= up_to and purpose == "periodic"
    }
    return max(by_agent.values(), key=_mean, default=[])


def _mean(rows: list[EvaluationRow]) -> float:
    return sum(row.score for row in rows) / len(rows)
