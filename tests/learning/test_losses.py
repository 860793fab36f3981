"""Every expected value here was worked out on paper."""

from math import log

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from dqn.learning import losses


@pytest.mark.parametrize(
    ("name", "values", "gradients"),
    [
        ("huber", [0.125, 2.5], [0.5, -1.0]),
        ("squared", [0.25, 9.0], [1.0, -6.0]),
        ("half-squared", [0.125, 4.5], [0.5, -3.0]),
    ],
)
def test_penalties_and_their_gradients(name, values, gradients):
    predictions = tensor([1.5, 0.0], requires_grad=True)
    result = losses.PENALTIES[name](predictions, tensor([1.0, 3.0]))
    result.sum().backward()
    assert (result.tolist(), predictions.grad.tolist()) == (values, gradients)


def test_the_bellman_target_is_the_reward_alone_at_a_terminal_state():
    assert losses.bellman_target(tensor([1.0, -1]), tensor([0.5, 0]), tensor([[4.0], [9]])).tolist() == [
        [3],
        [-1],
    ]


def test_the_munchausen_bonus_is_the_clipped_log_policy():
    q_values = tensor([[0, 0.5 * log(3)], [0, 50]])  # At τ = 0.5, the first policy is (1/4, 3/4).
    bonus = losses.munchausen_bonus(q_values, tensor([0, 0]), temperature=0.5, scale=0.9)
    assert_close(bonus, tensor([0.9 * 0.5 * log(0.25), -0.9]))


def test_the_soft_value_is_the_log_sum_exp():
    assert_close(losses.soft_values(tensor([[[0], [0.5 * log(3)]]]), 0.5), tensor([[0.5 * log(4)]]))


def test_projection_shares_mass_between_neighbours_and_keeps_it_at_the_ends():
    values = tensor([[-5, 0.25, 7], [-1, 0, 1]])
    projected = losses.project(values, tensor([[0.2, 0.4, 0.4]] * 2), tensor([-1.0, 0, 1]))
    assert_close(projected, tensor([[0.2, 0.3, 0.5], [0.2, 0.4, 0.4]]))


def test_the_categorical_loss_is_the_kl_divergence():
    logits = tensor([[0.25, 0.25, 0.5]]).log().requires_grad_()
    loss = losses.categorical_loss(logits, tensor([[0.5, 0.5, 0]]))
    loss.backward()
    assert_close(loss, tensor([log(2)]))
    assert_close(logits.grad, tensor([[-0.25, -0.25, 0.5]]))


def test_the_quantile_loss():
    # Quantile 0 (τ = 1/4) errs by 0.5 and 3; quantile 1 (τ = 3/4) by −0.5 and 2.
    quantiles = tensor([[0.0, 1.0]], requires_grad=True)
    loss = losses.quantile_loss(quantiles, tensor([[0.5, 3.0]]), tensor([0.25, 0.75]))
    loss.backward()
    assert loss.item() == (0.25 * 0.125 + 0.25 * 2.5) / 2 + (0.25 * 0.125 + 0.75 * 1.5) / 2
    assert torch.equal(quantiles.grad, tensor([[-(0.125 + 0.25) / 2, (0.125 - 0.75) / 2]]))
