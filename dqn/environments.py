"""What training and evaluation need of a game, be it Atari or the user's own."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

SEED_LIMIT = 2**31
"""ALE's seeds are signed 32-bit integers."""


class Outcome(NamedTuple):
    """What one step did in each of N environments."""

    states: np.ndarray  # uint8 [N, 4, 84, 84], oldest frame first, zeros before a game's start
    rewards: np.ndarray  # raw points
    game_over: np.ndarray
    timed_out: np.ndarray
    life_lost: np.ndarray


class Environments(Protocol):
    """N games in step. The step after a game's last ignores its action and shows a new game's first frame."""

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        """Start a game on each seed, and return the first states."""

    def send(self, actions: np.ndarray) -> None:
        """Begin a step. It may go on in the background until `receive`."""

    def receive(self) -> Outcome: ...

    def close(self) -> None: ...


class Game(Protocol):
    steps_per_second: float

    @property
    def action_names(self) -> tuple[str, ...]: ...

    def open(self, count: int, max_frames: int, threads: int = 1) -> Environments: ...

    def film(self, seed: int, actions: Iterable[int], max_frames: int) -> Iterator[np.ndarray]:
        """Play the game on this seed again, and yield the RGB picture that each action answered."""
