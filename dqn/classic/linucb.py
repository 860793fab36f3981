"""LinUCB, from Li, Chu, Langford and Schapire (2010). A context is `features[action, feature]`."""

import numpy as np

from dqn.classic.checks import check_at_least, check_positive
from dqn.classic.policies import greedy_action


class Ridge:
    """A stack of ridge regressions: each has weights A⁻¹ b, with A = λ I + Σ x xᵀ and b = Σ r x."""

    def __init__(self, models: int, features: int, penalty: float = 1.0) -> None:
        check_at_least(1, models=models, features=features)
        check_positive(penalty=penalty)
        self.a_inverse = np.tile(np.eye(features) / penalty, (models, 1, 1))
        self.b = np.zeros((models, features))

    def add(self, model: int, x: np.ndarray, reward: float) -> None:
        """Sherman–Morrison: (A + x xᵀ)⁻¹ = A⁻¹ − u uᵀ / (1 + xᵀ u), where u = A⁻¹ x."""
        u = self.a_inverse[model] @ x
        self.a_inverse[model] -= np.outer(u, u) / (1 + x @ u)
        self.b[model] += reward * x

    def solve(self, x: np.ndarray) -> np.ndarray:
        """A⁻¹ x, with a row of `x` for each model. A lone model takes any number of rows."""
        return (self.a_inverse @ x[..., None])[..., 0]

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means xᵀ A⁻¹ b and the variances xᵀ A⁻¹ x."""
        u = self.solve(x)
        return np.vecdot(u, self.b), np.vecdot(u, x)


class LinUCB:
    """A regression for each action, E[r] = xᵀ θ(a). Chooses the highest mean + α √variance."""

    def __init__(
        self, actions: int, features: int, alpha: float = 1.0, penalty: float = 1.0, seed: int = 0
    ) -> None:
        check_at_least(1, actions=actions)
        check_at_least(0, alpha=alpha)
        self.own = Ridge(actions, features, penalty)
        self.alpha = alpha
        self.rng = np.random.default_rng(seed)

    def predict(self, context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.own.predict(context)

    def choose(self, context: np.ndarray) -> int:
        means, variances = self.predict(context)
        return greedy_action(means + self.alpha * np.sqrt(variances), self.rng)

    def update(self, context: np.ndarray, action: int, reward: float) -> None:
        self.own.add(action, context[action], reward)


class HybridLinUCB(LinUCB):
    """E[r] = zᵀ β + xᵀ θ(a): z is the first `shared` of the features, and all actions learn β together.

    This is one large ridge regression, solved in blocks. Eliminating each θ(a) leaves a regression for β
    on the residuals z − Bᵀ A⁻¹ x, where B = Σ x zᵀ, so that β too is updated by Sherman–Morrison.
    """

    def __init__(
        self,
        actions: int,
        features: int,
        shared: int,
        alpha: float = 1.0,
        penalty: float = 1.0,
        seed: int = 0,
    ) -> None:
        check_at_least(1, shared=shared)
        check_at_least(shared + 1, features=features)
        super().__init__(actions, features - shared, alpha, penalty, seed)
        self.shared = shared
        self.common = Ridge(1, shared, penalty)
        self.cross = np.zeros((actions, features - shared, shared))

    def predict(self, context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z, x = context[:, : self.shared], context[:, self.shared :]
        own_means, own_variances = self.own.predict(x)
        common_means, common_variances = self.common.predict(self._residuals(z, x))
        return own_means + common_means, own_variances + common_variances

    def update(self, context: np.ndarray, action: int, reward: float) -> None:
        z, x = context[:, : self.shared], context[:, self.shared :]
        means, variances = self.own.predict(x)
        # The less sure the action's own model is, the less its error says about β.
        scale = np.sqrt(1 + variances[action])
        self.common.add(0, self._residuals(z, x)[action] / scale, (reward - means[action]) / scale)
        self.own.add(action, x[action], reward)
        self.cross[action] += np.outer(x[action], z[action])

    def _residuals(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        return z - np.einsum("ax,axz->az", self.own.solve(x), self.cross)
