"""What the network's outputs mean: an expected return, or its distribution."""

import torch
from torch import Tensor, nn

from dqn.config import Settings
from dqn.learning.losses import Penalty, bellman_target, categorical_loss, project, quantile_loss


class ScalarHead(nn.Module):
    """One number for each action: its Q-value."""

    size = 1

    def means(self, outputs: Tensor) -> Tensor:
        """[…, size] → […]"""
        return outputs.squeeze(-1)

    def targets(self, returns: Tensor, discounts: Tensor, next_outputs: Tensor) -> Tensor:
        """[B], [B], [B, size] → [B, size]"""
        return bellman_target(returns, discounts, next_outputs)

    def losses(self, outputs: Tensor, targets: Tensor, penalty: Penalty) -> tuple[Tensor, Tensor]:
        """Each transition's loss, and the error whose size is its priority. [B, size], [B, size] → 2 × [B]"""
        q_values, targets = self.means(outputs), self.means(targets)
        return penalty(q_values, targets), targets - q_values.detach()


class CategoricalHead(ScalarHead):
    """C51: logits over a fixed grid of returns."""

    atoms: Tensor

    def __init__(self, size: int, lowest: float, highest: float) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("atoms", torch.linspace(lowest, highest, size), persistent=False)

    def means(self, outputs: Tensor) -> Tensor:
        return (outputs.softmax(-1) * self.atoms).sum(-1)

    def targets(self, returns: Tensor, discounts: Tensor, next_outputs: Tensor) -> Tensor:
        return project(bellman_target(returns, discounts, self.atoms), next_outputs.softmax(1), self.atoms)

    def losses(self, outputs: Tensor, targets: Tensor, penalty: Penalty) -> tuple[Tensor, Tensor]:
        losses = categorical_loss(outputs, targets)
        return losses, losses.detach()


class QuantileHead(ScalarHead):
    """QR-DQN: the return at evenly spaced quantiles."""

    levels: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.register_buffer("levels", (torch.arange(size) + 0.5) / size, persistent=False)

    def means(self, outputs: Tensor) -> Tensor:
        return outputs.mean(-1)

    def losses(self, outputs: Tensor, targets: Tensor, penalty: Penalty) -> tuple[Tensor, Tensor]:
        losses = quantile_loss(outputs, targets, self.levels)
        return losses, losses.detach()


def make_head(settings: Settings) -> ScalarHead:
    if settings.head == "c51":
        return CategoricalHead(settings.atoms, settings.value_min, settings.value_max)
    return QuantileHead(settings.atoms) if settings.head == "qr" else ScalarHead()
