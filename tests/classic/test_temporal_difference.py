import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete
from numpy.testing import assert_allclose

from dqn.classic.comparisons.cliff import GOAL, greedy_path
from dqn.classic.mdp import action_values, value_iteration
from dqn.classic.temporal_difference import Settings, q_learning, sarsa
from dqn.classic.worlds import from_gymnasium

RANDOM_WALK = Settings(episodes=6000, discount=0.8, epsilon=1, step_size=1, step_size_decay=0.7)


def slippery_lake():
    return gym.make("FrozenLake-v1", desc=["SF", "FG"])


class Treadmill(gym.Env):
    """One state, in which action 1 pays 1 and action −1 or 0 costs 1. Neither space starts at 0."""

    observation_space = MultiDiscrete([1, 1], start=[3, 7])
    action_space = Discrete(3, start=-1)

    def __init__(self, terminates):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return np.array([3, 7]), {}

    def step(self, action):
        return np.array([3, 7]), 1 if action == 1 else -1, self.terminates, not self.terminates, {}


def test_q_learning_converges_to_q_star_while_acting_at_random():
    env = slippery_lake()
    exact = value_iteration(from_gymnasium(env), 0.8)
    assert_allclose(q_learning(env, RANDOM_WALK).q, exact[:-1], atol=0.04)


def test_sarsa_converges_to_the_values_of_the_policy_it_follows():
    env = slippery_lake()
    exact = action_values(from_gymnasium(env), np.full((5, 4), 0.25), 0.8)
    assert_allclose(sarsa(env, RANDOM_WALK).q, exact[:-1], atol=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_q_learning_takes_the_edge_and_sarsa_a_safer_path(seed):
    env = gym.make("CliffWalking-v1")
    settings = Settings(episodes=400, step_size=0.25, seed=seed)
    bold, careful = q_learning(env, settings), sarsa(env, settings)
    assert greedy_path(env, bold.q) == [(3, 0), *((2, column) for column in range(12)), GOAL]
    path = greedy_path(env, careful.q)
    assert path[-1] == GOAL
    assert sum((2, column) in path for column in range(1, 11)) <= 3, "of the ten cells above the cliff"
    assert careful.scores[200:].mean() > bold.scores[200:].mean()


@pytest.mark.parametrize("method", [sarsa, q_learning])
@pytest.mark.parametrize(("terminates", "best_value"), [(True, 1), (False, 2)])
def test_a_time_limit_keeps_the_future_and_termination_does_not(method, terminates, best_value):
    learned = method(Treadmill(terminates), Settings(episodes=200, discount=0.5, epsilon=0))
    assert learned.q[0, 2] == pytest.approx(best_value)
