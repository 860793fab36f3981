"""Which slots of the replay memory are drawn, and with what importance weights."""

from itertools import pairwise

import numpy as np

from dqn.config import Settings
from dqn.errors import Diverged

_LEAST_ERROR = 1e-6  # No transition's chance may fall to zero.
_BRANCHES = 32


class UniformSampler:
    def __init__(self, slots: int, settings: Settings) -> None:
        self._drawable = np.zeros(slots, bool)

    def admit(self, row: slice, drawable: np.ndarray) -> None:
        """Say which of a row's slots can be drawn from now on."""
        self._drawable[row] = drawable

    def draw(
        self, shape: tuple[int, int], slots_used: int, importance: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Slots and their weights, each [batches, batch size]."""
        slots = rng.integers(slots_used, size=shape)
        while redraws := np.count_nonzero(refused := ~self._drawable[slots]):
            slots[refused] = rng.integers(slots_used, size=redraws)
        return slots, np.ones(shape)

    def learnt(self, slots: np.ndarray, errors: np.ndarray) -> None:
        """Take note of the errors that these slots gave."""

    def state(self, slots_used: int) -> dict[str, np.ndarray]:
        return {"drawable": self._drawable[:slots_used]}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._drawable[: len(state["drawable"])] = state["drawable"]


class PrioritizedSampler(UniformSampler):
    """Proportional prioritised replay (Schaul et al. 2016): P(i) ∝ |error|^α."""

    def __init__(self, slots: int, settings: Settings) -> None:
        self._exponent = settings.priority_exponent
        self._tree = SumTree(slots)
        self._highest = 1.0

    def admit(self, row: slice, drawable: np.ndarray) -> None:
        self._tree.set(np.arange(row.start, row.stop), drawable * self._highest)

    def draw(
        self, shape: tuple[int, int], slots_used: int, importance: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        # As in the paper, a minibatch takes one slot from each equal part of the total.
        fractions = (np.arange(shape[1]) + rng.random(shape)) / shape[1]
        slots = self._tree.find(fractions.ravel()).reshape(shape)
        weights = self._tree.leaves[slots] ** -importance
        return slots, weights / weights.max(1, keepdims=True)

    def learnt(self, slots: np.ndarray, errors: np.ndarray) -> None:
        if not np.isfinite(errors).all():
            raise Diverged
        priorities = (np.abs(errors, dtype=np.float64) + _LEAST_ERROR) ** self._exponent
        self._tree.set(slots.ravel(), priorities.ravel())
        self._highest = max(self._highest, priorities.max())

    def state(self, slots_used: int) -> dict[str, np.ndarray]:
        return {"priorities": self._tree.leaves[:slots_used], "highest": np.array([self._highest])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self._tree.set(np.arange(len(state["priorities"])), state["priorities"])
        self._highest = state["highest"].item()


class SumTree:
    """A wide, shallow tree of float64 sums, so that NumPy walks a whole batch down it in a few calls."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # From the leaves up; each is [nodes above, branches].
        while size > 1 or not self._levels:
            size = -(-size // _BRANCHES)
            self._levels.append(np.zeros((size, _BRANCHES)))
        self.leaves = self._levels[0].reshape(-1)
        self._stale = np.zeros(len(self._levels[0]), bool)  # nodes with a leaf that was set since their sum

    def set(self, indices: np.ndarray, values: np.ndarray) -> None:
        self.leaves[indices] = values
        self._stale[indices // _BRANCHES] = True

    def _update_sums(self) -> None:
        """They are made afresh, never adjusted, so no rounding error builds up."""
        nodes = self._stale.nonzero()[0]
        self._stale[nodes] = False
        for level, above in pairwise(self._levels):
            above.reshape(-1)[nodes] = level.take(nodes, 0).sum(1)
            nodes = nodes // _BRANCHES

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The leaves at which the running sum passes these fractions of the total."""
        self._update_sums()
        remaining = fractions * self._levels[-1].sum()
        nodes, each = np.zeros(len(fractions), np.int64), np.arange(len(fractions))
        for level in reversed(self._levels):
            running = level.take(nodes, 0).cumsum(1)
            # Rounding must not carry a search past the last child that has any mass.
            remaining = np.minimum(np.maximum(remaining, 0), np.nextafter(running[:, -1], 0))
            children = (running > remaining[:, None]).argmax(1)
            remaining -= running[each, children] - level[nodes, children]
            nodes = nodes * _BRANCHES + children
        return nodes
