"""The replay memory: each frame is stored once, and states are put together when they are drawn."""

from typing import NamedTuple

import numpy as np
import torch

from dqn.config import SIZE, STACK, Settings
from dqn.environments import Outcome
from dqn.learning.samplers import PrioritizedSampler, UniformSampler

_BLANK = 0  # Where in `frames` the all-zero frame is, which stands for the time before a game began.
_FRAME_AGES = np.arange(STACK)[::-1]
_MARKS = {
    "action": np.int32,  # taken at this frame
    "reward": np.float32,  # for that action
    "age": np.uint8,  # earlier frames of the same game that belong in this frame's state
    "acted": np.bool_,  # a transition starts here; not so at a game's last frame
    "terminal": np.bool_,  # that transition ends the return: game over, or a lost life
}


class Transitions(NamedTuple):
    """U minibatches of B transitions."""

    slots: np.ndarray  # [U, B]: where each lies in the memory
    frame_indices: np.ndarray  # [U, B, 2, 4]: the state, then the state n steps on
    actions: np.ndarray  # [U, B]
    returns: np.ndarray  # [U, B]: the discounted rewards between the two states
    discounts: np.ndarray  # [U, B]: the weight of the later state's value; 0 after a terminal state
    weights: np.ndarray  # [U, B]: importance weights


class Replay:
    """A ring of rows, one for each round, with a slot for each emulator.

    Only the frames are a tensor, which may be on the GPU. The bookkeeping is NumPy.
    """

    def __init__(self, settings: Settings, rows_needed: int, device: torch.device) -> None:
        self.settings = settings
        self.width = settings.envs
        self.ring = self.ring_rows(settings)
        self.rows = 0  # written so far, in all
        slots = self.slots_needed(settings, rows_needed)
        self.marks: dict[str, np.ndarray] = {name: np.zeros(slots, dtype) for name, dtype in _MARKS.items()}
        shape = (1 + slots, SIZE, SIZE)
        # NumPy asks the system for huge pages, which keep random reads from a full memory quick.
        on_host = device.type == "cpu"
        self.frames = (
            torch.from_numpy(np.zeros(shape, np.uint8))
            if on_host
            else torch.zeros(shape, dtype=torch.uint8, device=device)
        )
        sampler = PrioritizedSampler if settings.prioritized else UniformSampler
        self.sampler = sampler(slots, settings)
        self._powers = settings.discount ** np.arange(settings.n_step + 1)

    @staticmethod
    def ring_rows(settings: Settings) -> int:
        return -(-settings.replay_capacity // settings.envs)

    @classmethod
    def slots_needed(cls, settings: Settings, rows_needed: int) -> int:
        """A run too short to go round the ring gets only the rows that it will reach."""
        return min(cls.ring_rows(settings), rows_needed) * settings.envs

    @classmethod
    def bytes_needed(cls, settings: Settings, rows_needed: int) -> int:
        marks = sum(np.dtype(dtype).itemsize for dtype in _MARKS.values())
        return cls.slots_needed(settings, rows_needed) * (
            SIZE * SIZE + marks + (9 if settings.prioritized else 1)
        )

    @property
    def slots_used(self) -> int:
        return min(self.rows, self.ring) * self.width

    def start_games(self, states: np.ndarray) -> None:
        """Store first frames. Games in progress thereby end as time-outs."""
        self._append(states, np.zeros(self.width, np.uint8))

    def store(self, actions: np.ndarray, outcome: Outcome, restarted: np.ndarray) -> None:
        """Store a round. In the `restarted` emulators it only began a new game, and is no transition."""
        row, marks = self._row(self.rows - 1), self.marks
        marks["action"][row] = actions
        marks["reward"][row] = outcome.rewards.clip(-1, 1) if self.settings.clip_rewards else outcome.rewards
        marks["terminal"][row] = outcome.game_over | (outcome.life_lost & self.settings.life_loss_terminal)
        marks["acted"][row] = ~restarted
        self._append(outcome.states, np.minimum(marks["age"][row] + 1, STACK - 1) * ~restarted)

    def draw(self, batches: int, n_step: int, importance: float, rng: np.random.Generator) -> Transitions:
        """`n_step` is at most the settings' own."""
        shape = (batches, self.settings.batch_size)
        slots, weights = self.sampler.draw(shape, self.slots_used, importance, rng)
        return self.transitions(slots, weights, n_step)

    def transitions(self, slots: np.ndarray, weights: np.ndarray, n_step: int) -> Transitions:
        marks = self.marks
        ahead = self._later(slots[..., None], np.arange(n_step))
        # A return runs on until a terminal state, or a game's last frame.
        counted, terminal = marks["acted"][ahead], marks["terminal"][ahead]
        counted[..., 1:] &= ~terminal[..., :-1]
        counted = np.logical_and.accumulate(counted, axis=-1)
        lengths = counted.sum(-1)
        returns = (marks["reward"][ahead] * counted * self._powers[:n_step]).sum(-1)
        discounts = self._powers[lengths] * ~(terminal & counted).any(-1)
        return Transitions(
            slots,
            self._frame_indices(np.stack([slots, self._later(slots, lengths)], axis=-1)),
            marks["action"][slots].astype(np.int64),
            returns.astype(np.float32),
            discounts.astype(np.float32),
            weights.astype(np.float32),
        )

    def state(self) -> dict[str, np.ndarray]:
        """All but the frames."""
        marks = {name: values[: self.slots_used] for name, values in self.marks.items()}
        return marks | self.sampler.state(self.slots_used) | {"rows": np.array([self.rows])}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        self.rows = state["rows"].item()
        for name, values in self.marks.items():
            values[: self.slots_used] = state[name]
        self.sampler.restore(state)

    @property
    def used_frames(self) -> torch.Tensor:
        return self.frames[1 : 1 + self.slots_used]

    def _append(self, states: np.ndarray, ages: np.ndarray) -> None:
        row = self._row(self.rows)
        self.frames[1:][row].copy_(torch.from_numpy(states[:, -1]), non_blocking=self.frames.is_cuda)
        self.marks["age"][row] = ages
        self.marks["acted"][row] = False
        # The oldest three rows are only history: their states reach back to frames that get overwritten.
        if self.rows + STACK - 1 >= self.ring:
            self.sampler.admit(self._row(self.rows + STACK - 1), np.zeros(self.width, bool))
        if self.rows >= self.settings.n_step:
            complete = self._row(self.rows - self.settings.n_step)
            self.sampler.admit(complete, self.marks["acted"][complete])
        self.rows += 1

    def _frame_indices(self, slots: np.ndarray) -> np.ndarray:
        in_game = self.marks["age"][slots][..., None] >= _FRAME_AGES
        return np.where(in_game, 1 + self._later(slots[..., None], -_FRAME_AGES), _BLANK)

    def _later(self, slots: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return (slots + steps * self.width) % (self.ring * self.width)

    def _row(self, row: int) -> slice:
        first = row % self.ring * self.width
        return slice(first, first + self.width)
