"""SARSA and Q-learning, on Gymnasium environments with discrete states and actions."""

from dataclasses import dataclass
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from dqn.classic.checks import check_at_least, check_fraction
from dqn.classic.policies import greedy_action
from dqn.classic.worlds import numbered


@dataclass(frozen=True)
class Settings:
    episodes: int = 500
    discount: float = 1.0
    epsilon: float = 0.1
    step_size: float = 0.5
    step_size_decay: float = 0.0
    """The n-th update of a state and action has step_size / n^decay. In (0.5, 1], noise averages out."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(1, episodes=self.episodes)
        check_at_least(0, seed=self.seed)
        check_fraction(discount=self.discount, epsilon=self.epsilon)
        check_fraction(step_size=self.step_size, step_size_decay=self.step_size_decay)


class Learned(NamedTuple):
    q: np.ndarray
    """[state, action]"""
    scores: np.ndarray
    """Each training episode's sum of rewards, undiscounted."""


def sarsa(env: gym.Env, settings: Settings) -> Learned:
    """On-policy: the target is r + γ Q(s', a'), for the action a' that is really taken next."""
    env, states, actions = numbered(env)
    table, scores = _Table(states, actions, settings), np.zeros(settings.episodes)
    for episode in range(settings.episodes):
        state, _ = env.reset(seed=None if episode else settings.seed)
        action = table.epsilon_greedy(state)
        terminated = truncated = False
        while not (terminated or truncated):
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = table.epsilon_greedy(next_state)
            future = 0.0 if terminated else table.q[next_state, next_action]
            table.move_towards(state, action, float(reward) + settings.discount * future)
            state, action = next_state, next_action
            scores[episode] += float(reward)
    return Learned(table.q, scores)


def q_learning(env: gym.Env, settings: Settings) -> Learned:
    """Off-policy: the target is r + γ max Q(s', ·), whatever is taken next. DQN has the same target."""
    env, states, actions = numbered(env)
    table, scores = _Table(states, actions, settings), np.zeros(settings.episodes)
    for episode in range(settings.episodes):
        state, _ = env.reset(seed=None if episode else settings.seed)
        terminated = truncated = False
        while not (terminated or truncated):
            action = table.epsilon_greedy(state)
            next_state, reward, terminated, truncated, _ = env.step(action)
            future = 0.0 if terminated else table.q[next_state].max()
            table.move_towards(state, action, float(reward) + settings.discount * future)
            state = next_state
            scores[episode] += float(reward)
    return Learned(table.q, scores)


class _Table:
    def __init__(self, states: int, actions: int, settings: Settings) -> None:
        self.settings = settings
        self.q = np.zeros((states, actions))
        self.visits = np.zeros((states, actions))
        # Gymnasium turns the bare seed into the very stream that default_rng(seed) gives. Sharing it
        # would tie the agent's exploration to the environment's chance.
        (self.rng,) = np.random.default_rng(settings.seed).spawn(1)

    def epsilon_greedy(self, state: int) -> int:
        if self.rng.random() < self.settings.epsilon:
            return int(self.rng.integers(self.q.shape[1]))
        return greedy_action(self.q[state], self.rng)

    def move_towards(self, state: int, action: int, target: float) -> None:
        self.visits[state, action] += 1
        step_size = self.settings.step_size / self.visits[state, action] ** self.settings.step_size_decay
        self.q[state, action] += step_size * (target - self.q[state, action])
