import numpy as np
import pytest
from numpy.testing import assert_allclose

from dqn.classic.linucb import HybridLinUCB, LinUCB

ACTIONS, FEATURES, PENALTY, ALPHA = 3, 5, 2.0, 3.0


def joint_features(context, shared):
    """Each action's row in one large regression: the shared features, then a block for each action."""
    own = [np.kron(one_hot, x) for one_hot, x in zip(np.eye(ACTIONS), context[:, shared:], strict=True)]
    return np.hstack([context[:, :shared], own])


@pytest.mark.parametrize("shared", [0, 2])
def test_incremental_equals_the_closed_form_at_every_step(shared):
    if shared:
        bandit = HybridLinUCB(ACTIONS, FEATURES, shared, ALPHA, PENALTY)
    else:
        bandit = LinUCB(ACTIONS, FEATURES, ALPHA, PENALTY)
    rng = np.random.default_rng(0)
    size = shared + ACTIONS * (FEATURES - shared)
    design, rewards = np.empty((0, size)), np.empty(0)
    for context in rng.normal(size=(300, ACTIONS, FEATURES)):
        rows = joint_features(context, shared)
        a = PENALTY * np.eye(size) + design.T @ design
        means = rows @ np.linalg.solve(a, design.T @ rewards)
        variances = np.diag(rows @ np.linalg.solve(a, rows.T))
        assert_allclose(bandit.predict(context), (means, variances), atol=1e-10)

        action, reward = bandit.choose(context), rng.normal()
        assert action == np.argmax(means + ALPHA * np.sqrt(variances))
        bandit.update(context, action, reward)
        design, rewards = np.vstack([design, rows[action]]), np.append(rewards, reward)
