"""Carries NumPy inputs from the loop to the learner's device."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dqn.config import SIZE, STACK
from dqn.learning.learner import Batch, Learner
from dqn.learning.replay import Transitions

_MOST_TRANSITIONS_AT_ONCE = 128  # More than this only overflows the processor's caches.


class Engine:
    def __init__(self, learner: Learner, frames: Tensor, stage_frames: bool = False) -> None:
        """With `stage_frames`, the frames that are drawn get gathered where they lie, then sent over."""
        settings = learner.settings
        self.learner = learner
        self.device = learner.totals.device
        per_round = settings.envs // settings.update_period
        self.group = max(1, min(per_round, _MOST_TRANSITIONS_AT_ONCE // settings.batch_size))
        self._distant_frames = frames if stage_frames else None
        if stage_frames:
            shape = (self.group * settings.batch_size * 2 * STACK, SIZE, SIZE)
            frames = torch.zeros(shape, dtype=torch.uint8, device=self.device)
        self.frames = frames

    def q_values(self, states: np.ndarray, noise: np.ndarray) -> np.ndarray:
        return self.run(self.act_on, states, noise).cpu().numpy()

    def learn(self, drawn: Transitions, noise: np.ndarray) -> Tensor:
        """Make an update for each minibatch. Returns the errors, which a GPU may still be working on."""
        errors, done = [], 0
        while left := len(noise) - done:
            # Only two sizes ever occur, so two captured graphs serve every round.
            part = slice(done, done + (self.group if left >= self.group else 1))
            indices = self._local(drawn.frame_indices[part])
            fields = (drawn.actions, drawn.returns, drawn.discounts, drawn.weights, noise)
            errors.append(self.run(self.learn_on, indices, *(field[part] for field in fields)))
            done = part.stop
        return torch.cat(errors)

    def run(self, function: Callable[..., Tensor], *arrays: np.ndarray) -> Tensor:
        return function(*(torch.from_numpy(array).to(self.device) for array in arrays))

    @torch.no_grad()
    def act_on(self, states: Tensor, noise: Tensor) -> Tensor:
        return self.learner.actor.q_values(states, noise)

    def learn_on(self, frame_indices: Tensor, *fields: Tensor) -> Tensor:
        *per_transition, noise = fields
        frames = self.frames.index_select(0, frame_indices.movedim(2, 0).flatten())
        states, next_states = frames.unflatten(0, (2, -1, STACK))
        actions, returns, discounts, weights = (field.flatten() for field in per_transition)
        return self.learner.learn(Batch(states, next_states, actions, returns, discounts, weights, noise))

    def _local(self, indices: np.ndarray) -> np.ndarray:
        if self._distant_frames is None:
            return indices
        self.frames[: indices.size] = self._distant_frames.index_select(0, torch.from_numpy(indices.ravel()))
        return np.arange(indices.size).reshape(indices.shape)
