from itertools import islice

import numpy as np
import pytest

from dqn.classic.contextual import ClickWorld, Event, Uniform, play_online, replay_offline
from dqn.classic.linucb import LinUCB


class AlwaysFirst:
    def __init__(self):
        self.rewards_seen = []

    def choose(self, context):
        return 0

    def update(self, context, action, reward):
        self.rewards_seen.append(reward)


def click_rate(events, rounds):
    return np.mean([event.reward for event in islice(events, rounds)])


def test_replay_keeps_and_learns_from_agreements_only():
    chooser = AlwaysFirst()
    log = [Event(np.ones((2, 1)), action, reward) for action, reward in [(0, 1), (1, 2), (0, 3), (1, 4)]]
    assert [event.reward for event in replay_offline(chooser, log)] == chooser.rewards_seen == [1, 3]


def test_offline_estimate_matches_the_online_rate_of_a_learner():
    world, rng = ClickWorld(actions=3, features=3, shared=1), np.random.default_rng(0)
    log = play_online(Uniform(seed=1000), world, rng)
    online = [click_rate(play_online(LinUCB(3, 3, seed=run), world, rng), 100) for run in range(150)]
    offline = [click_rate(replay_offline(LinUCB(3, 3, seed=run), log), 100) for run in range(150)]
    standard_error = np.sqrt((np.var(online) + np.var(offline)) / 150)
    assert np.mean(offline) == pytest.approx(np.mean(online), abs=3 * standard_error)
    assert np.mean(offline) > 0.5 + 10 * standard_error, "the log's own rate is ½"


def test_click_chances_need_no_clipping():
    world, rng = ClickWorld(actions=5, features=4, shared=2), np.random.default_rng(0)
    chances = np.array([world.click_chances(world.context(rng)) for _ in range(100)])
    assert (chances.min(), chances.max()) == pytest.approx((0, 1))
