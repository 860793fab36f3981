import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dqn.classic.mdp import MDP, action_values, discounted_returns, state_values, value_iteration
from dqn.classic.policies import greedy_policy
from dqn.classic.worlds import gridworld
from dqn.errors import UserError

# Sutton and Barto (2018), figures 3.2 and 3.5, as printed to one decimal.
RANDOM_VALUES = [
    [3.3, 8.8, 4.4, 5.3, 1.5],
    [1.5, 3.0, 2.3, 1.9, 0.5],
    [0.1, 0.7, 0.7, 0.4, -0.4],
    [-1.0, -0.4, -0.4, -0.6, -1.2],
    [-1.9, -1.3, -1.2, -1.4, -2.0],
]
OPTIMAL_VALUES = [
    [22.0, 24.4, 22.0, 19.4, 17.5],
    [19.8, 22.0, 19.8, 17.8, 16.0],
    [17.8, 19.8, 17.8, 16.0, 14.4],
    [16.0, 17.8, 16.0, 14.4, 13.0],
    [14.4, 16.0, 14.4, 13.0, 11.7],
]


def test_discounted_returns():
    assert_allclose(discounted_returns([1, 2, 8], 0.5), [4, 6, 8])


def test_random_policy_has_the_textbook_values():
    values = state_values(gridworld(), np.full((25, 4), 0.25), 0.9)
    assert_allclose(values.reshape(5, 5), RANDOM_VALUES, atol=0.05)


def test_value_iteration_finds_the_textbook_values():
    assert_allclose(value_iteration(gridworld(), 0.9).max(axis=1).reshape(5, 5), OPTIMAL_VALUES, atol=0.05)


@pytest.mark.parametrize("discount", [0, 0.5, 0.99])
def test_value_iteration_equals_the_best_of_all_policies(discount):
    rng = np.random.default_rng(0)
    mdp = MDP(rng.dirichlet(np.ones(4), size=(4, 3)), rng.normal(size=(4, 3)))
    policies = itertools.product(np.eye(3), repeat=4)
    best = np.max([action_values(mdp, policy, discount) for policy in policies], axis=0)
    q = value_iteration(mdp, discount)
    assert_allclose(q, best, rtol=0, atol=1e-9)
    assert_allclose(action_values(mdp, greedy_policy(q), discount), best)


@pytest.mark.parametrize(
    ("transitions", "rewards", "message"),
    [
        ([[[1, 0]], [[0.5, 0.4]]], [[0], [0]], r"transitions\[1, 0\] must be probabilities.* sum 0.9"),
        ([[[1.5, -0.5]], [[0, 1]]], [[0], [0]], r"transitions\[0, 0\] .* least is -0.5"),
        ([[[np.nan]]], [[0]], "must be probabilities"),
        ([[1, 0], [0, 1]], [[0], [0]], r"transitions must have shape \(2, 1, 2\)"),
        ([[[1]]], [0], "rewards must have shape"),
        ([[[1]]], [[np.inf]], "rewards must be finite"),
    ],
)
def test_bad_arrays_are_explained(transitions, rewards, message):
    with pytest.raises(UserError, match=message):
        MDP(transitions, rewards)


def test_a_policy_must_be_probabilities():
    with pytest.raises(UserError, match=r"policy\[0\] must be probabilities"):
        state_values(gridworld(), np.ones((25, 4)), 0.9)
