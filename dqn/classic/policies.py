"""From values to choices. Actions are on the last axis; any axes before it are states or problems."""

import numpy as np


def greedy_policy(values: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """Equal probability for every action whose value is within `tolerance` of the best."""
    best = values >= values.max(axis=-1, keepdims=True) - tolerance
    return best / best.sum(axis=-1, keepdims=True)


def epsilon_greedy_policy(values: np.ndarray, epsilon: float) -> np.ndarray:
    return (1 - epsilon) * greedy_policy(values) + epsilon / values.shape[-1]


def softmax_policy(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def sample(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One index from each row of `probabilities[row, index]`."""
    cumulative = probabilities.cumsum(axis=-1)
    # Scaling by the total keeps a draw inside a row that sums to slightly less than 1.
    draws = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
    return (draws < cumulative).argmax(axis=-1)


def greedy_action(values: np.ndarray, rng: np.random.Generator) -> int:
    """The best of `values[action]`, with ties broken uniformly."""
    (best,) = (values == values.max()).nonzero()
    return int(best[0] if len(best) == 1 else rng.choice(best))
