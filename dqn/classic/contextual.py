"""Scoring a contextual bandit: on-line in a simulated world of clicks, or off-line on a log."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from dqn.classic.checks import check_at_least


class Chooser(Protocol):
    def choose(self, context: np.ndarray) -> int: ...

    def update(self, context: np.ndarray, action: int, reward: float) -> None: ...


class Event(NamedTuple):
    context: np.ndarray
    action: int
    reward: float


class Uniform:
    """Chooses at random and learns nothing. Its events are a uniform log."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)

    def choose(self, context: np.ndarray) -> int:
        return int(self.rng.integers(len(context)))

    def update(self, context: np.ndarray, action: int, reward: float) -> None:
        pass


class ClickWorld:
    """The chance of a click is linear in the features, and the first `shared` weigh alike in all actions.

    Features are ±1, but for the last, which is always 1 and carries the mean chance of ½.
    """

    def __init__(self, actions: int, features: int, shared: int, seed: int = 0) -> None:
        check_at_least(1, actions=actions)
        check_at_least(0, shared=shared)
        check_at_least(max(shared + 1, 2), features=features)
        signs = np.random.default_rng(seed).choice([-1.0, 1.0], (actions, features - 1))
        signs[:, :shared] = signs[0, :shared]
        # Sizes that sum to ½ keep every chance from 0 to 1 with no clipping, which would not be linear.
        self.weights = np.column_stack([signs / (2 * (features - 1)), np.full(actions, 0.5)])

    def context(self, rng: np.random.Generator) -> np.ndarray:
        context = np.sign(rng.random(self.weights.shape) - 0.5)
        context[:, -1] = 1
        return context

    def click_chances(self, context: np.ndarray) -> np.ndarray:
        return np.vecdot(context, self.weights)


def play_online(chooser: Chooser, world: ClickWorld, rng: np.random.Generator) -> Iterator[Event]:
    """The events of a chooser that acts and learns in the world, without end."""
    while True:
        context = world.context(rng)
        action = chooser.choose(context)
        reward = float(rng.random() < world.click_chances(context)[action])
        chooser.update(context, action, reward)
        yield Event(context, action, reward)


def replay_offline(chooser: Chooser, log: Iterable[Event]) -> Iterator[Event]:
    """The logged events with which the chooser agrees. It learns from those alone.

    If the logged actions were uniform, the first n kept are distributed exactly as n on-line events.
    """
    for context, action, reward in log:
        if chooser.choose(context) == action:
            chooser.update(context, action, reward)
            yield Event(context, action, reward)
