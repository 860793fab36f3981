"""The DQN update: one function of tensors, the same on every device."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from dqn.config import Settings
from dqn.learning.losses import PENALTIES, Penalty, munchausen_bonus, of_actions, soft_values
from dqn.learning.networks import QNetwork
from dqn.learning.optimizers import OPTIMIZERS

NOISES = 3
"""Independent draws of the noisy layers' noise in an update."""
_LEARNING, _VALUING, _CHOOSING = range(NOISES)


class Batch(NamedTuple):
    """U minibatches of B transitions each, end to end."""

    states: Tensor  # uint8 [U·B, 4, 84, 84]
    next_states: Tensor
    actions: Tensor  # [U·B]
    returns: Tensor
    discounts: Tensor
    weights: Tensor
    noise: Tensor  # [U, NOISES, noise size]


class Learner:
    def __init__(
        self, network: QNetwork, settings: Settings, dtype: torch.dtype, penalty: Penalty | None = None
    ) -> None:
        self.settings = settings
        self.online, self.head = network, network.head
        self.online.compute_in(dtype)
        self.target = network.frozen_copy(dtype) if settings.target_period else network
        # The one that plays, and is saved as the agent.
        self.actor = copy.deepcopy(network).requires_grad_(False) if settings.average_steps else network
        pairs = list(zip(self.actor.state_dict().values(), network.state_dict().values(), strict=True))
        self._averaged = list(zip(*(pair for pair in pairs if pair[0].is_floating_point()), strict=True))
        self._counters = [pair for pair in pairs if not pair[0].is_floating_point()]  # in a user's network
        self.penalty = penalty or PENALTIES[settings.loss]
        self.weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self.optimizer = OPTIMIZERS[settings.optimizer](self.weights, settings)
        self.totals = self.weights[0].new_zeros(2)  # Loss and Q-value, summed until someone reads them.

    def learn(self, batches: Batch) -> Tensor:
        """One gradient step on each minibatch in turn. Returns every transition's error, [U, B]."""
        errors = []
        for batch, targets in self._with_targets(batches):
            loss, batch_errors = self.loss(batch, targets)
            self._descend(loss)
            errors.append(batch_errors)
        return torch.stack(errors)

    def loss(self, batch: Batch, targets: Tensor) -> tuple[Tensor, Tensor]:
        outputs = of_actions(self.online(batch.states, batch.noise[:, _LEARNING]), batch.actions)
        losses, errors = self.head.losses(outputs, targets, self.penalty)
        loss = (losses * batch.weights).mean()
        self.totals += torch.stack([loss.detach(), self.head.means(outputs.detach()).mean()])
        return loss, errors

    @torch.no_grad()
    def targets(self, batch: Batch, next_outputs: Tensor | None = None) -> Tensor:
        """y = r + γ · max Q_target(s′, ·). `next_outputs`: the target network's, if already known."""
        if next_outputs is None:
            next_outputs = self.target(batch.next_states, batch.noise[:, _VALUING])
        if self.settings.munchausen:
            return self._munchausen_targets(batch, next_outputs)
        judged = next_outputs
        if self.settings.double:
            judged = self.online(batch.next_states, batch.noise[:, _CHOOSING])
        best_actions = self.head.means(judged).argmax(1)
        return self.head.targets(batch.returns, batch.discounts, of_actions(next_outputs, best_actions))

    def _munchausen_targets(self, batch: Batch, next_outputs: Tensor) -> Tensor:
        temperature = self.settings.munchausen_temperature
        q_values = self.target.q_values(batch.states, batch.noise[:, _VALUING])
        bonus = munchausen_bonus(q_values, batch.actions, temperature, self.settings.munchausen_scale)
        next_values = soft_values(next_outputs, temperature)
        return self.head.targets(batch.returns + bonus, batch.discounts, next_values)

    def _with_targets(self, batches: Batch) -> Iterator[tuple[Batch, Tensor]]:
        """What reads only frozen weights is done for all minibatches in one pass; the rest waits its turn."""
        count = len(batches.noise)
        each = [Batch(*parts) for parts in zip(*(field.chunk(count) for field in batches), strict=True)]
        if self.target is self.online:
            return ((batch, self.targets(batch)) for batch in each)
        if self.settings.double:
            ahead = self.target(batches.next_states, batches.noise[:, _VALUING]).chunk(count)
            return ((batch, self.targets(batch, known)) for batch, known in zip(each, ahead, strict=True))
        return zip(each, self.targets(batches).chunk(count), strict=True)

    def _descend(self, loss: Tensor) -> None:
        loss.backward()
        with torch.no_grad():
            if self.settings.max_grad_norm:
                torch.nn.utils.clip_grad_norm_(self.weights, self.settings.max_grad_norm)
            # A user's network may have weights that its output doesn't depend on.
            self.optimizer.step([torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights])
        for weight in self.weights:
            weight.grad = None

    def average_into_actor(self, updates: int) -> None:
        """Every update shakes the weights. Their running mean keeps the progress, without the noise."""
        if self.actor is not self.online:
            share = -math.expm1(-updates * self.settings.update_period / self.settings.average_steps)
            means, newest = self._averaged
            torch._foreach_lerp_(means, newest, share)
            for counter, count in self._counters:
                counter.copy_(count)

    def copy_to_target(self) -> None:
        self.target.load_state_dict(self.online.state_dict())

    def tensors(self) -> dict[str, Tensor]:
        """Everything that learning changes. These are the live tensors: copy into them to restore."""
        tensors = self.online.state_dict(prefix="online.") | {"totals": self.totals}
        for prefix, network in (("target.", self.target), ("actor.", self.actor)):
            if network is not self.online:
                tensors |= network.state_dict(prefix=prefix)
        names = [name for name, weight in self.online.named_parameters() if weight.requires_grad]
        for kind, values in self.optimizer.state.items():
            tensors |= {f"optimizer.{kind}.{name}": value for name, value in zip(names, values, strict=True)}
        return tensors

    def restore(self, saved: dict[str, Tensor]) -> None:
        # Copying keeps each tensor's address and layout, which graphs and fused Adam rely on.
        for name, tensor in self.tensors().items():
            tensor.copy_(saved[name])
