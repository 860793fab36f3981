import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from dqn.config import Settings
from dqn.learning.samplers import PrioritizedSampler, SumTree, UniformSampler


def prioritized(errors, exponent):
    sampler = PrioritizedSampler(100, Settings(priority_exponent=exponent))
    sampler.learnt(np.arange(len(errors)), np.array(errors, np.float32))
    return sampler


def test_uniform_draws_are_uniform_over_the_drawable_slots():
    sampler = UniformSampler(10, Settings())
    sampler.admit(slice(0, 5), np.array([1, 1, 0, 1, 1], bool))
    slots, weights = sampler.draw((500, 32), 6, 1.0, np.random.default_rng(0))
    counts = np.bincount(slots.ravel(), minlength=6)
    assert counts[[2, 5]].tolist() == [0, 0]
    assert chisquare(counts[[0, 1, 3, 4]]).pvalue > 0.01
    assert (weights == 1).all()


def test_frequencies_follow_the_errors_to_the_power_alpha():
    slots, _ = prioritized([1, -4, 9, 16], 0.5).draw((1_000, 32), 4, 1.0, np.random.default_rng(0))
    assert np.bincount(slots.ravel()) / slots.size == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.004)


def test_importance_weights_follow_their_formula():
    slots, weights = prioritized([1, 2, 3, 4], 1.0).draw((3, 32), 4, 0.5, np.random.default_rng(0))
    unscaled = (4 * np.array([0.1, 0.2, 0.3, 0.4])) ** -0.5
    assert weights == pytest.approx((unscaled / unscaled.max())[slots], rel=1e-5)


def test_a_new_transition_gets_the_highest_priority_so_far():
    sampler = prioritized([1, 25], 0.5)
    sampler.admit(slice(2, 4), np.array([True, False]))
    assert sampler.state(4)["priorities"] == pytest.approx([1, 5, 5, 0], rel=1e-5)


@given(st.integers(1, 3_000), st.integers(0, 100))
def test_the_tree_matches_a_plain_running_sum(size, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 4, size) * (rng.random(size) < 0.3) + (np.arange(size) == size // 2)
    tree = SumTree(size)
    tree.set(np.arange(size), rng.random(size))
    tree.set(np.arange(size), values)
    fractions = np.append(rng.random(50), 0)
    assert np.array_equal(
        tree.find(fractions), values.cumsum().searchsorted(fractions * values.sum(), "right")
    )
    assert tree.find(np.array([1.0])) == values.nonzero()[0][-1]


def test_a_tiny_priority_among_a_million_large_ones_can_be_drawn():
    values = np.full(1_000_000, 100.0)
    values[999_000] = 1e-3
    tree = SumTree(len(values))
    tree.set(np.arange(len(values)), values)
    assert tree.find(np.array([(999_000 * 100 + 5e-4) / values.sum()])) == 999_000
