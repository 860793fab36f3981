import numpy as np
from numpy.testing import assert_allclose

from dqn.classic.policies import epsilon_greedy_policy, greedy_action, greedy_policy, sample, softmax_policy


def test_ties_share_the_greedy_probability():
    values = np.array([[1.0, 3, 3, 0], [5, 1, 1, 1]])
    assert_allclose(greedy_policy(values), [[0, 0.5, 0.5, 0], [1, 0, 0, 0]])
    assert_allclose(epsilon_greedy_policy(values, 0.2), [[0.05, 0.45, 0.45, 0.05], [0.85, 0.05, 0.05, 0.05]])


def test_greedy_action_breaks_ties_uniformly():
    rng = np.random.default_rng(0)
    actions = [greedy_action(np.array([2.0, 0, 2, 2]), rng) for _ in range(3000)]
    assert_allclose(np.bincount(actions) / 3000, [1 / 3, 0, 1 / 3, 1 / 3], rtol=0.1)


def test_softmax_survives_large_logits():
    assert_allclose(softmax_policy(1000 + np.log([1, 3])), [0.25, 0.75])


def test_samples_follow_the_probabilities():
    chances = [0, 0.2, 0, 0.8, 0]
    draws = sample(np.tile(chances, (20_000, 1)), np.random.default_rng(0))
    assert_allclose(np.bincount(draws, minlength=5) / 20_000, chances, rtol=0.05)
