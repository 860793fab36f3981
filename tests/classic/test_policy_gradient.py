from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dqn.classic.mdp import MDP, value_iteration
from dqn.classic.policy_gradient import WEIGHTINGS, Task, ascend, sample_gradients


@pytest.fixture
def task():
    rng = np.random.default_rng(0)
    mdp = MDP(rng.dirichlet(np.full(3, 0.5), size=(3, 2)), rng.uniform(0, 2, size=(3, 2)))
    return Task(mdp, start=np.array([0.7, 0.3, 0]), discount=0.7, horizon=25)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_sampled_gradient_matches_finite_differences(task, weighting):
    rng = np.random.default_rng(1)
    logits = rng.normal(size=(3, 2))
    nudges = 1e-5 * np.eye(6).reshape(6, 3, 2)
    exact = np.reshape([task.value(logits + d) - task.value(logits - d) for d in nudges], (3, 2)) / 2e-5
    gradients = sample_gradients(task, logits, weighting, 100_000, rng)
    margin = 4 * gradients.std(axis=0) / np.sqrt(len(gradients))
    assert margin.max() < 0.1 * np.abs(exact).max(), "too few episodes to tell a wrong gradient"
    assert (np.abs(gradients.mean(axis=0) - exact) < margin).all()


def test_the_advantage_has_the_least_variance(task):
    def variance(weighting):
        gradients = sample_gradients(task, np.zeros((3, 2)), weighting, 5000, np.random.default_rng(0))
        return gradients.var(axis=0).sum()

    assert variance("advantage") < variance("q") < variance("return")


def test_momentum_repeats_a_share_of_the_last_step(task):
    first, plain = islice(ascend(task, "return", momentum=0), 2)
    _, heavy = islice(ascend(task, "return", momentum=0.5), 2)
    assert first.any()
    assert_allclose(heavy - plain, 0.5 * first)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_ascent_nears_the_optimal_value(task, weighting):
    *_, logits = islice(ascend(task, weighting, episodes=32), 200)
    optimum = task.start @ value_iteration(task.mdp, task.discount).max(axis=1)
    assert optimum - task.value(logits) < 0.05 * (optimum - task.value(np.zeros((3, 2))))
