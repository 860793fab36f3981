"""The update rules. All their state exists from the start and changes in place, as graphs require."""

import torch
from torch import Tensor

from dqn.config import Settings


class SGD:
    def __init__(self, weights: list[Tensor], settings: Settings) -> None:
        self.weights = weights
        self.rate = settings.learning_rate
        self.epsilon = settings.optimizer_epsilon
        self.decay = settings.rmsprop_decay
        self.state = self._first_state()

    def _first_state(self) -> dict[str, list[Tensor]]:
        return {}

    def _filled(self, value: float) -> list[Tensor]:
        return [torch.full_like(weight, value) for weight in self.weights]

    def step(self, gradients: list[Tensor]) -> None:
        """Move the weights. The gradients may be overwritten."""
        torch._foreach_add_(self.weights, gradients, alpha=-self.rate)


class RMSProp(SGD):
    """w −= rate · g / √(mean(g²) + ε). `torch.optim.RMSprop` differs: its ε is outside the root.

    The state is all of what is under the root, ε included, so it never decays into slow subnormal numbers.
    """

    def _first_state(self) -> dict[str, list[Tensor]]:
        return {"radicand": self._filled(self.epsilon)}

    def step(self, gradients: list[Tensor]) -> None:
        radicands = self.state["radicand"]
        deviations, share = self._deviations(gradients)
        floor = radicands[0].new_full((), self.epsilon)
        torch._foreach_lerp_(radicands, [floor] * len(radicands), 1 - self.decay)
        torch._foreach_addcmul_(radicands, deviations, deviations, value=share)
        torch._foreach_addcmul_(self.weights, gradients, torch._foreach_rsqrt(radicands), value=-self.rate)

    def _deviations(self, gradients: list[Tensor]) -> tuple[list[Tensor], float]:
        """What is squared into the running mean, and its weight there."""
        return gradients, 1 - self.decay


class CenteredRMSProp(RMSProp):
    """The 2015 paper's: w −= rate · g / √(mean(g²) − mean(g)² + ε).

    That difference is a running variance, and is updated as one, so rounding can't make it negative.
    """

    def _first_state(self) -> dict[str, list[Tensor]]:
        return super()._first_state() | {"mean": self._filled(0)}

    def _deviations(self, gradients: list[Tensor]) -> tuple[list[Tensor], float]:
        deviations = list(torch._foreach_sub(gradients, self.state["mean"]))
        torch._foreach_add_(self.state["mean"], deviations, alpha=1 - self.decay)
        return deviations, self.decay * (1 - self.decay)


class Adam(SGD):
    """PyTorch's fused kernel, without the `torch.optim.Adam` class, which takes a second to import dynamo."""

    def _first_state(self) -> dict[str, list[Tensor]]:
        self._counts = self.weights[0].new_zeros(len(self.weights))  # In one tensor, one addition serves all.
        return {"mean": self._filled(0), "square": self._filled(0), "count": list(self._counts)}

    def step(self, gradients: list[Tensor]) -> None:
        self._counts += 1
        torch._fused_adam_(
            self.weights,
            gradients,
            self.state["mean"],
            self.state["square"],
            [],
            self.state["count"],
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.0,
            eps=self.epsilon,
            maximize=False,
        )


OPTIMIZERS = {"sgd": SGD, "rmsprop": RMSProp, "centered-rmsprop": CenteredRMSProp, "adam": Adam}
