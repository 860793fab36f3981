import os
import sys
from unittest.mock import Mock

import ale_py
import cv2
import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from dqn.atari.emulators import AtariGame
from dqn.atari.games import playable_games
from dqn.presets import configure

gym.register_envs(ale_py)


def game(name, preset="dqn2015", **flags):
    return AtariGame(configure(name, preset, **flags)[0])


def step(emulators, action):
    emulators.send(np.array([action]))
    return emulators.receive()


def bare(name, **options):
    return gym.make(f"ALE/{name}-v5", **{"frameskip": 1, "repeat_action_probability": 0} | options)


@pytest.mark.parametrize("sticky", [0.0, 0.25])
@pytest.mark.parametrize(("rom", "name"), [("pong", "Pong"), ("space_invaders", "SpaceInvaders")])
def test_frames_and_raw_rewards_match_gymnasiums_wrappers(rom, name, sticky):
    console = bare(name, repeat_action_probability=sticky)
    console.unwrapped.ale.setInt("random_seed", 3)  # Gymnasium would scramble the seed first.
    console.unwrapped.load_game()
    theirs = FrameStackObservation(AtariPreprocessing(console, noop_max=0), 4, padding_type="zero")
    ours = game(rom, noop_max=0, sticky_actions=sticky).open(1, 108_000)
    assert np.array_equal(ours.reset(np.array([3]))[0], theirs.reset()[0])
    rewards = []
    for action in np.random.default_rng(0).integers(6, size=200):
        outcome, (state, reward, *_) = step(ours, action), theirs.step(action)
        assert np.abs(outcome.states[0].astype(int) - state).max() <= 1  # Equal on x86-64; Arm rounds apart.
        assert outcome.rewards[0] == reward
        rewards.append(reward)
    assert max(map(abs, rewards)) >= (5 if rom == "space_invaders" else 1)


def test_the_2013_frames_are_cropped_and_not_pooled():
    theirs, ours = bare("SpaceInvaders", frameskip=3, obs_type="grayscale"), game("space_invaders", "dqn2013")
    theirs.reset(seed=0)
    emulators = ours.open(1, 108_000)
    emulators.reset(np.array([0]))
    for _ in range(80):
        expected = cv2.resize(theirs.step(1)[0], (84, 110), interpolation=cv2.INTER_AREA)[18:102]
        assert np.abs(step(emulators, 1).states[0, -1].astype(int) - expected).max() <= 1


@pytest.mark.parametrize("name", playable_games())
def test_every_game_steps(name):
    emulators = game(name).open(1, 108_000)
    emulators.reset(np.array([-1]))  # ALE's "keep the seed", which spares loading the ROM twice.
    states = step(emulators, 1).states
    assert (states.shape, states.dtype) == ((1, 4, 84, 84), np.uint8)
    assert not states[0, :2].any()


def test_a_lost_life_keeps_the_game_and_its_bricks():
    emulators = game("breakout").open(1, 108_000)
    wall = emulators.reset(np.array([0]))[0, -1, 23:37]
    rng, lives_lost, score = np.random.default_rng(1), 0, 0
    while not (outcome := step(emulators, rng.integers(4))).game_over[0]:
        score += outcome.rewards[0]
        lives_lost += outcome.life_lost[0]
        if outcome.life_lost[0] and score:
            assert outcome.states[0, -1, 23:37].sum() < wall.sum()
    assert score > 0
    assert lives_lost + outcome.life_lost[0] == 5
    fresh = step(emulators, 0)
    assert not fresh.life_lost[0]
    assert not fresh.states[0, :3].any()


@pytest.mark.parametrize("skip", [3, 4])
def test_one_step_is_exactly_the_frame_skip(skip):
    emulators = game("pong", frame_skip=skip).open(1, max_frames=120)
    emulators.reset(np.array([0]))
    assert [step(emulators, 0).timed_out[0] for _ in range(120 // skip)].index(True) == 120 // skip - 1


def test_calls_that_would_hang_ale_are_refused():
    with pytest.raises(ValueError, match="at least one"):
        game("pong").open(0, 100)
    emulators = game("pong").open(1, 100)
    with pytest.raises(RuntimeError):
        emulators.send(np.array([0]))
    emulators.reset(np.array([0]))
    with pytest.raises(RuntimeError):
        emulators.receive()
    for action in (-1, 6):
        with pytest.raises(ValueError, match="between 0 and 5"):
            emulators.send(np.array([action]))
    emulators.send(np.array([0]))
    with pytest.raises(RuntimeError):
        emulators.send(np.array([0]))
    assert not emulators.reset(np.array([0]))[0, :3].any()


def test_the_colour_twin_stays_in_step_with_sticky_actions():
    pong, actions = game("pong", sticky_actions=0.25), np.random.default_rng(0).integers(6, size=120)
    emulators = pong.open(1, 108_000)
    seen = [emulators.reset(np.array([7]))] + [step(emulators, action).states for action in actions[:-1]]
    for states, picture in zip(seen, pong.film(7, actions, 108_000), strict=True):
        grey = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (84, 84), interpolation=cv2.INTER_AREA)
        paddle = np.s_[14:77, 74]
        assert np.abs(grey[paddle].astype(int) - states[0, -1][paddle]).max() < 30
    assert picture[..., 0].sum() != picture[..., 2].sum()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has batch threads.")
def test_the_emulators_threads_wait_their_turn_and_the_callers_does_not():
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    before = threads()
    emulators = game("pong").open(2, 1000, threads=2)
    assert [os.sched_getscheduler(thread) for thread in threads() - before] == [os.SCHED_BATCH] * 2
    assert os.sched_getscheduler(0) == os.SCHED_OTHER
    emulators.close()


def test_emulators_run_where_the_system_refuses_batch_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_setscheduler", Mock(side_effect=OSError), raising=False)
    assert game("pong").open(2, 1000).reset(np.arange(2)).shape == (2, 4, 84, 84)
