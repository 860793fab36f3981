"""Finite Markov decision processes, solved exactly from the Bellman equations."""

import numpy as np
from numpy.typing import ArrayLike

from dqn.classic.checks import check_positive, check_probabilities
from dqn.errors import UserError


class MDP:
    """`transitions[s, a, s']` are probabilities and `rewards[s, a]` expected rewards.

    A terminal state is one that leads only to itself, with zero reward.
    """

    def __init__(self, transitions: ArrayLike, rewards: ArrayLike) -> None:
        self.transitions = np.array(transitions, dtype=float)
        self.rewards = np.array(rewards, dtype=float)
        if self.rewards.ndim != 2 or self.rewards.size == 0:
            raise UserError(f"rewards must have shape (states, actions), not {self.rewards.shape}")
        if not np.isfinite(self.rewards).all():
            raise UserError("rewards must be finite")
        self.states, self.actions = self.rewards.shape
        check_probabilities("transitions", self.transitions, (self.states, self.actions, self.states))


def discounted_returns(rewards: ArrayLike, discount: float) -> np.ndarray:
    """G[t] = r[t] + γ G[t + 1], with time on the first axis."""
    returns = np.array(rewards, dtype=float)
    for t in reversed(range(len(returns) - 1)):
        returns[t] += discount * returns[t + 1]
    return returns


def state_values(mdp: MDP, policy: ArrayLike, discount: float) -> np.ndarray:
    """V[s] of `policy[s, a]`: the solution of the linear system V = r_π + γ P_π V."""
    policy = np.asarray(policy, dtype=float)
    _check_discount(discount)
    check_probabilities("policy", policy, mdp.rewards.shape)
    transitions = np.einsum("sa,sat->st", policy, mdp.transitions)
    rewards = np.einsum("sa,sa->s", policy, mdp.rewards)
    return np.linalg.solve(np.eye(mdp.states) - discount * transitions, rewards)


def action_values(mdp: MDP, policy: ArrayLike, discount: float) -> np.ndarray:
    """Q[s, a] = r(s, a) + γ Σ P(s' | s, a) V(s'), for `policy[s, a]`."""
    return mdp.rewards + discount * (mdp.transitions @ state_values(mdp, policy, discount))


def value_iteration(mdp: MDP, discount: float, tolerance: float = 1e-10) -> np.ndarray:
    """Q*[s, a] to within `tolerance`, by repeating Q ← r + γ P max Q."""
    _check_discount(discount)
    check_positive(tolerance=tolerance)
    q = np.zeros_like(mdp.rewards)
    error_bound = np.abs(mdp.rewards).max() / (1 - discount)
    while error_bound > tolerance:
        previous, q = q, mdp.rewards + discount * (mdp.transitions @ q.max(axis=1))
        # The first bound always falls, even where rounding never settles; the second is often far lower.
        error_bound = discount * min(error_bound, np.abs(q - previous).max() / (1 - discount))
    return q


def _check_discount(discount: float) -> None:
    if not 0 <= discount < 1:
        raise UserError(f"an exact solution needs 0 ≤ discount < 1, not {discount}")
