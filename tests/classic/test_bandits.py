import numpy as np
import pytest
from numpy.testing import assert_allclose

from dqn.classic.bandits import (
    UCB,
    Averages,
    EpsilonGreedy,
    Greedy,
    Pursuit,
    ReinforcementComparison,
    play_testbed,
)


def policy_after(bandit, *pulls):
    """The policy of a one-problem bandit that has seen these (arm, reward) pairs."""
    for arm, reward in pulls:
        bandit.update(np.array([arm]), np.array([float(reward)]))
    return bandit.policy()[0]


@pytest.mark.parametrize(("method", "published"), [(Greedy, 0.35), (EpsilonGreedy, 0.80)])
def test_testbed_matches_the_textbook(method, published):
    """Sutton and Barto (2018), figure 2.2. The standard error of 2,000 problems is about 0.01."""
    curves = play_testbed(method(Averages(2000, 10)), rounds=1000)
    assert curves.optimal_share[-1] == pytest.approx(published, abs=0.03)


@pytest.mark.parametrize(("step_size", "expected"), [(None, [[4, 0], [1, 5]]), (0.5, [[3.5, 0], [0.5, 2.5]])])
def test_averages_are_kept_for_each_problem_and_arm(step_size, expected):
    averages = Averages(2, 2, step_size)
    averages.add(np.array([0, 0]), np.array([2.0, 1.0]))
    averages.add(np.array([0, 1]), np.array([6.0, 5.0]))
    assert_allclose(averages.values, expected)


def test_epsilon_decays_each_round():
    bandit = EpsilonGreedy(Averages(1, 2), epsilon=0.8, decay=0.5)
    assert_allclose(policy_after(bandit, (0, 1), (0, 1)), [0.9, 0.1])


def test_ucb_tries_every_arm_first():
    assert_allclose(policy_after(UCB(Averages(1, 3)), (1, 100)), [0.5, 0, 0.5])


@pytest.mark.parametrize(("c", "expected"), [(1.11, [1, 0]), (1.12, [0, 1])])
def test_ucb_switches_where_the_bounds_cross(c, expected):
    # 1 + c √(2 ln 5 / 4) = 0 + c √(2 ln 5 / 1) at c = 1.115.
    assert_allclose(policy_after(UCB(Averages(1, 2), c), *[(0, 1)] * 4, (1, 0)), expected)


def test_pursuit_follows_the_greedy_arm():
    bandit = Pursuit(Averages(1, 2), rate=0.5)
    assert_allclose(policy_after(bandit, (0, 1)), [0.75, 0.25])
    assert_allclose(policy_after(bandit, (1, 2)), [0.375, 0.625])


def test_reinforcement_comparison_measures_against_earlier_rewards():
    # The rewards exceed the means before them by 4 − 0, 2 − 4 and 6 − 3: the preferences end at 2.5 and −1.
    bandit = ReinforcementComparison(Averages(1, 2, step_size=0.5), temperature=2)
    first, second = policy_after(bandit, (0, 4), (1, 2), (0, 6))
    assert first / second == pytest.approx(np.exp(3.5 / 2))
