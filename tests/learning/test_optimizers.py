import numpy as np
import pytest
import torch

from dqn.config import Settings
from dqn.learning.optimizers import OPTIMIZERS
from dqn.presets import configure

GRADIENTS = np.random.default_rng(0).normal(0.002, [0.0, 1e-4, 1e-2, 1], (200, 4))


def descend(settings):
    weights = torch.zeros(4, dtype=torch.float64)
    optimizer = OPTIMIZERS[settings.optimizer]([weights], settings)
    for gradient in GRADIENTS:
        optimizer.step([torch.tensor(gradient)])
    return weights.numpy()


def test_the_2015_rmsprop_matches_its_formula_on_the_summed_gradient():
    weights = mean = square = 0
    for gradient in 32 * GRADIENTS:
        mean, square = 0.95 * mean + 0.05 * gradient, 0.95 * square + 0.05 * gradient**2
        weights -= 2.5e-4 * gradient / np.sqrt(square - mean**2 + 0.01)
    assert descend(Settings()) == pytest.approx(weights, rel=1e-10)


def test_the_2013_rmsprop_has_its_epsilon_inside_the_root():
    weights = square = 0
    for gradient in GRADIENTS:
        square = 0.99 * square + 0.01 * gradient**2
        weights -= 2e-4 * gradient / np.sqrt(square + 1e-6)
    assert descend(configure("pong", "dqn2013")[0]) == pytest.approx(weights, rel=1e-10)


def test_adam_matches_its_formula():
    weights = mean = square = 0
    for count, gradient in enumerate(GRADIENTS, 1):
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights -= 6.25e-5 * mean / (1 - 0.9**count) / (np.sqrt(square / (1 - 0.999**count)) + 1.5e-4)
    assert descend(configure("pong", "dopamine")[0]) == pytest.approx(weights, rel=1e-10)


def test_sgd():
    assert descend(Settings(optimizer="sgd", learning_rate=0.1)) == pytest.approx(-0.1 * GRADIENTS.sum(0))
