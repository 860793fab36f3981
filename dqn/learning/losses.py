"""Targets and losses as pure functions. B: batch, A: actions, K: atoms or quantiles (1 for plain DQN)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

Penalty = Callable[[Tensor, Tensor], Tensor]
"""Predictions and targets → one loss for each, in the same shape."""

PENALTIES: dict[str, Penalty] = {
    # Huber's gradient is the error clipped to ±1, which is what the 2015 paper means by clipping the error.
    "huber": lambda predictions, targets: F.huber_loss(predictions, targets, reduction="none"),
    "squared": lambda predictions, targets: (predictions - targets).square(),
    "half-squared": lambda predictions, targets: (predictions - targets).square() / 2,
}


def bellman_target(returns: Tensor, discounts: Tensor, next_values: Tensor) -> Tensor:
    """y = r + γ·v(s′), where the discount is 0 at a terminal state. [B], [B], [B, K] → [B, K]"""
    return returns[:, None] + discounts[:, None] * next_values


def of_actions(outputs: Tensor, actions: Tensor) -> Tensor:
    """Each row's outputs for its action. [B, A, K], [B] → [B, K]"""
    return outputs.gather(1, actions[:, None, None].expand(-1, 1, outputs.shape[2])).squeeze(1)


def munchausen_bonus(q_values: Tensor, actions: Tensor, temperature: float, scale: float) -> Tensor:
    """α·τ·log π(a|s), with τ·log π kept above −1 (Vieillard et al. 2020). [B, A], [B] → [B]"""
    log_policy = (q_values / temperature).log_softmax(1).gather(1, actions[:, None]).squeeze(1)
    return scale * (temperature * log_policy).clamp(min=-1)


def soft_values(outputs: Tensor, temperature: float) -> Tensor:
    """Σ π·(Q − τ·log π) under the softmax policy of the mean Q-values. [B, A, K] → [B, K]"""
    log_policy = (outputs.mean(2, keepdim=True) / temperature).log_softmax(1)
    return (log_policy.exp() * (outputs - temperature * log_policy)).sum(1)


def project(values: Tensor, masses: Tensor, atoms: Tensor) -> Tensor:
    """Share each value's mass between its two nearest atoms (Bellemare et al. 2017).

    [B, K], [B, K], evenly spaced [K] → [B, K]
    """
    last = len(atoms) - 1
    positions = ((values - atoms[0]) / (atoms[1] - atoms[0])).nan_to_num().clamp(0, last)
    below = positions.long().clamp(max=last - 1)
    upper_shares = masses * (positions - below)
    projected = torch.zeros_like(masses).scatter_add_(1, below, masses - upper_shares)
    return projected.scatter_add_(1, below + 1, upper_shares)


def categorical_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """KL(targets ‖ softmax(logits)). [B, K], [B, K] → [B]"""
    return (targets.xlogy(targets) - targets * logits.log_softmax(1)).sum(1)


def quantile_loss(quantiles: Tensor, targets: Tensor, levels: Tensor) -> Tensor:
    """Quantile Huber loss with κ = 1 (Dabney et al. 2018). [B, K], [B, K], [K] → [B]"""
    predictions, samples = torch.broadcast_tensors(quantiles[:, :, None], targets[:, None, :])
    # The sign is far cheaper than a comparison, and Huber is flat where it is zero.
    asymmetry = 0.5 + (samples - predictions.detach()).sign() * (levels[:, None] - 0.5)
    return (asymmetry * PENALTIES["huber"](predictions, samples)).mean(2).sum(1)
