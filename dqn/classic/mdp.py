"""Finite Markov decision processes, solved exactly from the Bellman equations."""

import numpy as np
from numpy.typing import ArrayLike

from dqn.errors import UserError


class MDP:
    """`transitions[s, a, s']` are probabilities and `rewards[s, a]` expected rewards.

    A terminal state is one that leads only to itself, with zero reward.
    """

    def __init__(self, transitions: ArrayLike, rewards: ArrayLike) -> None:
        self.transitions = np.array(transitions, dtype=float)
        self.rewards = np.array(rewards, dtype=float)
        shape = self.transitions.shape
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            raise UserError(f"transitions must have shape [states, actions, states], not {shape}")
        if self.rewards.shape != shape[:2]:
            raise UserError(f"rewards must have shape {shape[:2]}, not {self.rewards.shape}")
        if not np.isfinite(self.rewards).all():
            raise UserError("rewards must be finite")
        _check_probabilities("transitions", self.transitions)
        self.states, self.actions = shape[:2]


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
    _check_policy(mdp, policy)
    transitions = np.einsum("sa,sat->st", policy, mdp.transitions)
    rewards = np.einsum("sa,sa->s", policy, mdp.rewards)
    return np.linalg.solve(np.eye(mdp.states) - discount * transitions, rewards)


def action_values(mdp: MDP, policy: ArrayLike, discount: float) -> np.ndarray:
    """Q[s, a] = r(s, a) + γ Σ P(s' | s, a) V(s'), for `policy[s, a]`."""
    return mdp.rewards + discount * (mdp.transitions @ state_values(mdp, policy, discount))


def value_iteration(mdp: MDP, discount: float, tolerance: float = 1e-10) -> np.ndarray:
    """Q*[s, a] to within `tolerance`, by repeating Q ← r + γ P max Q."""
    _check_discount(discount)
    q = np.zeros_like(mdp.rewards)
    # Each sweep shrinks the error by γ. Counting on that ends the loop even where rounding never settles.
    error_bound = np.abs(mdp.rewards).max() / (1 - discount)
    while error_bound > tolerance:
        q = mdp.rewards + discount * (mdp.transitions @ q.max(axis=1))
        error_bound *= discount
    return q


def _check_discount(discount: float) -> None:
    if not 0 <= discount < 1:
        raise UserError(f"an exact solution needs 0 ≤ discount < 1, not {discount}")


def _check_policy(mdp: MDP, policy: np.ndarray) -> None:
    if policy.shape != mdp.rewards.shape:
        raise UserError(f"policy must have shape {mdp.rewards.shape}, not {policy.shape}")
    _check_probabilities("policy", policy)


def _check_probabilities(name: str, rows: np.ndarray) -> None:
    valid = (rows >= 0).all(axis=-1) & np.isclose(rows.sum(axis=-1), 1, rtol=0, atol=1e-6)
    if not valid.all():
        index = np.argwhere(~valid)[0].tolist()
        row = rows[tuple(index)]
        raise UserError(
            f"{name}{index} must be probabilities, none negative and summing to 1, "
            f"but its least is {row.min():g} and its sum {row.sum():g}"
        )
