"""Multi-armed bandits. Each method plays many problems at once: its arrays are `[problem, arm]`."""

from typing import NamedTuple, Protocol

import numpy as np

from dqn.classic.checks import check_at_least, check_fraction, check_positive
from dqn.classic.policies import epsilon_greedy_policy, greedy_policy, sample, softmax_policy


class Averages:
    """Each arm's plain mean or, given a `step_size`, its exponential moving average. Both start at 0."""

    def __init__(self, problems: int, arms: int, step_size: float | None = None) -> None:
        check_at_least(1, problems=problems, arms=arms)
        if step_size is not None:
            check_fraction(step_size=step_size)
        self.step_size = step_size
        self.values = np.zeros((problems, arms))
        self.counts = np.zeros((problems, arms))
        self.rounds = 0

    def add(self, arms: np.ndarray, samples: np.ndarray) -> None:
        """Q(a) ← Q(a) + α (r − Q(a)), where α = 1 / k(a) gives the plain mean."""
        pulled = np.arange(len(arms)), arms
        self.rounds += 1
        self.counts[pulled] += 1
        step_size = 1 / self.counts[pulled] if self.step_size is None else self.step_size
        self.values[pulled] += step_size * (samples - self.values[pulled])


class Bandit(Protocol):
    def policy(self) -> np.ndarray:
        """The probability of pulling each arm next, `[problem, arm]`."""

    def update(self, arms: np.ndarray, rewards: np.ndarray) -> None:
        """Learn from one pull in each problem."""


class Greedy:
    """Always the arm that looks best."""

    def __init__(self, averages: Averages) -> None:
        self.averages = averages

    def policy(self) -> np.ndarray:
        return greedy_policy(self.averages.values)

    def update(self, arms: np.ndarray, rewards: np.ndarray) -> None:
        self.averages.add(arms, rewards)


class EpsilonGreedy(Greedy):
    """A uniformly random arm with probability ε · decay^t, after t rounds."""

    def __init__(self, averages: Averages, epsilon: float = 0.1, decay: float = 1.0) -> None:
        check_fraction(epsilon=epsilon, decay=decay)
        super().__init__(averages)
        self.epsilon, self.decay = epsilon, decay

    def policy(self) -> np.ndarray:
        return epsilon_greedy_policy(self.averages.values, self.epsilon * self.decay**self.averages.rounds)


class UCB(Greedy):
    """Every arm once, then the highest Q(a) + c √(2 ln t / k(a)), after t pulls of which k(a) were of a."""

    def __init__(self, averages: Averages, c: float = 1.0) -> None:
        check_at_least(0, c=c)
        super().__init__(averages)
        self.c = c

    def policy(self) -> np.ndarray:
        t, k = max(self.averages.rounds, 1), self.averages.counts
        bounds = self.averages.values + self.c * np.sqrt(2 * np.log(t) / np.maximum(k, 1))
        return greedy_policy(np.where(k == 0, np.inf, bounds))


class Pursuit:
    """The policy is a moving average of the greedy one: π ← π + β (greedy − π), where β is `rate`."""

    def __init__(self, averages: Averages, rate: float = 0.01) -> None:
        check_fraction(rate=rate)
        self.averages, self.rate = averages, rate
        self.probabilities = greedy_policy(averages.values)

    def policy(self) -> np.ndarray:
        return self.probabilities

    def update(self, arms: np.ndarray, rewards: np.ndarray) -> None:
        self.averages.add(arms, rewards)
        greedy = greedy_policy(self.averages.values)
        self.probabilities = self.probabilities + self.rate * (greedy - self.probabilities)


class ReinforcementComparison:
    """A softmax over each arm's average of r − r̄, where r̄ is the mean of all earlier rewards."""

    def __init__(self, preferences: Averages, temperature: float = 0.1) -> None:
        check_positive(temperature=temperature)
        self.preferences, self.temperature = preferences, temperature
        self.mean_reward = np.zeros(len(preferences.values))

    def policy(self) -> np.ndarray:
        return softmax_policy(self.preferences.values / self.temperature)

    def update(self, arms: np.ndarray, rewards: np.ndarray) -> None:
        self.preferences.add(arms, rewards - self.mean_reward)
        self.mean_reward += (rewards - self.mean_reward) / self.preferences.rounds


class Curves(NamedTuple):
    """One entry a round, averaged over the problems."""

    optimal_share: np.ndarray
    reward: np.ndarray


def play_testbed(bandit: Bandit, rounds: int = 1000, seed: int = 0) -> Curves:
    """Sutton and Barto's testbed: true values and noise are both N(0, 1). The seed fixes the problems."""
    check_at_least(1, rounds=rounds)
    check_at_least(0, seed=seed)
    rng = np.random.default_rng(seed)
    true_values = rng.standard_normal(bandit.policy().shape)
    problems, best_arms = np.arange(len(true_values)), true_values.argmax(axis=1)
    curves = Curves(np.empty(rounds), np.empty(rounds))
    for t in range(rounds):
        arms = sample(bandit.policy(), rng)
        rewards = true_values[problems, arms] + rng.standard_normal(len(problems))
        bandit.update(arms, rewards)
        curves.optimal_share[t] = np.mean(arms == best_arms)
        curves.reward[t] = rewards.mean()
    return curves
