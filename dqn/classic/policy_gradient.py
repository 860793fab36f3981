"""Policy gradient for a softmax over `logits[state, action]`, on a finite MDP."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from dqn.classic.checks import check_at_least, check_fraction, check_positive, check_probabilities
from dqn.classic.mdp import MDP, action_values, discounted_returns, state_values
from dqn.classic.policies import sample, softmax_policy
from dqn.errors import UserError

Weighting = Literal["return", "q", "advantage"]
WEIGHTINGS: tuple[Weighting, ...] = get_args(Weighting)


@dataclass(frozen=True)
class Task:
    """Maximise J = Σ start(s) V(s). Sampled episodes stop at `horizon`: make discount^horizon small."""

    mdp: MDP
    start: np.ndarray
    discount: float = 0.9
    horizon: int = 50

    def __post_init__(self) -> None:
        check_probabilities("start", self.start, (self.mdp.states,))
        check_fraction(discount=self.discount)
        check_at_least(1, horizon=self.horizon)

    def value(self, logits: np.ndarray) -> float:
        """J, exactly."""
        return float(self.start @ state_values(self.mdp, softmax_policy(logits), self.discount))

    def play(self, policy: np.ndarray, episodes: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """States and actions, each `[time, episode]`."""
        check_at_least(1, episodes=episodes)
        states, actions = np.empty((2, self.horizon, episodes), dtype=int)
        chances = np.tile(self.start, (episodes, 1))
        for t in range(self.horizon):
            states[t] = sample(chances, rng)
            actions[t] = sample(policy[states[t]], rng)
            chances = self.mdp.transitions[states[t], actions[t]]
        return states, actions


def sample_gradients(
    task: Task, logits: np.ndarray, weighting: Weighting, episodes: int, rng: np.random.Generator
) -> np.ndarray:
    """Each episode's estimate of ∇J = E Σ γ^t w[t] ∇ log π(a[t] | s[t]), as `[episode, state, action]`."""
    policy = softmax_policy(logits)
    states, actions = task.play(policy, episodes, rng)
    discounts = task.discount ** np.arange(task.horizon)[:, None]
    weights = discounts * _weights(task, policy, weighting, states, actions)
    # For a softmax, ∇ log π(a | s) is one_hot(a) − π(· | s) in row s, and zero elsewhere.
    credit = np.zeros((episodes, *logits.shape))
    np.add.at(credit, (np.arange(episodes), states, actions), weights)
    return credit - policy * credit.sum(axis=-1, keepdims=True)


def ascend(
    task: Task,
    weighting: Weighting,
    episodes: int = 4,
    step_size: float = 0.1,
    momentum: float = 0.9,
    seed: int = 0,
) -> Iterator[np.ndarray]:
    """The logits after each update, without end: v ← μ v + g, θ ← θ + α v. Each g averages `episodes`."""
    check_positive(step_size=step_size)
    check_fraction(momentum=momentum)
    rng = np.random.default_rng(seed)
    logits = velocity = np.zeros_like(task.mdp.rewards)
    while True:
        gradient = sample_gradients(task, logits, weighting, episodes, rng).mean(axis=0)
        velocity = momentum * velocity + gradient
        logits = logits + step_size * velocity
        yield logits


def _weights(
    task: Task, policy: np.ndarray, weighting: Weighting, states: np.ndarray, actions: np.ndarray
) -> np.ndarray:
    """w[time, episode]. Q is exact, so that the weightings differ in variance alone."""
    if weighting == "return":
        return discounted_returns(task.mdp.rewards[states, actions], task.discount)
    q = action_values(task.mdp, policy, task.discount)
    if weighting == "q":
        return q[states, actions]
    if weighting == "advantage":
        return q[states, actions] - (policy * q).sum(axis=-1)[states]
    raise UserError(f"weighting must be one of {', '.join(WEIGHTINGS)}, not {weighting!r}")
