import re

import cv2
import gymnasium as gym
import numpy as np
import pytest
from torch import nn

import dqn
from dqn.custom import GymGame
from tests.commands import ROOT, contents
from tests.worlds import TINY, Corridor, Stripes, train_tiny

PHOTO = np.random.default_rng(0).integers(256, size=(50, 120, 3), dtype=np.uint8)


class Gallery(gym.Env):
    """Shows one picture, and pays the number of the action, which is 5 or 6."""

    action_space = gym.spaces.Discrete(2, start=5)

    def __init__(self, photo=PHOTO):
        self.photo = photo
        self.observation_space = gym.spaces.Box(0, 255, photo.shape, photo.dtype)

    def reset(self, *, seed=None, options=None):
        return self.photo, {}

    def step(self, action):
        return self.photo, action, False, False, {}


@pytest.mark.parametrize(
    "photo", [PHOTO, PHOTO[..., :1], PHOTO[..., 0]], ids=["colour", "one channel", "grey"]
)
def test_pictures_become_grey_84_by_84_stacks(photo):
    environments = GymGame(lambda: Gallery(photo)).open(1, max_frames=9)
    environments.reset(np.array([0]))
    environments.send(np.array([1]))
    outcome = environments.receive()
    grey = photo @ [0.2125, 0.7154, 0.0721] if photo.shape[-1] == 3 else photo.squeeze()
    expected = cv2.resize(grey.astype(np.uint8), (84, 84), interpolation=cv2.INTER_AREA)
    assert np.abs(outcome.states[0, 2:] - expected.astype(int)).max() <= 1
    assert not outcome.states[0, :2].any()
    assert outcome.rewards.tolist() == [6]


SHARED = Gallery()


@pytest.mark.parametrize(
    ("game", "flags", "cause"),
    [
        (lambda: gym.make("CartPole-v1"), {}, "uint8 pictures"),
        (lambda: gym.make("Pendulum-v1"), {}, "Discrete actions"),
        (lambda: Gallery(PHOTO / 255), {}, "uint8 pictures"),
        (lambda: Gallery(PHOTO.transpose(2, 0, 1)), {}, r"\[H, W, 3\]"),
        (lambda: gym.make_vec("CartPole-v1"), {}, "one gymnasium.Env"),
        (lambda: SHARED, {}, "new environment"),
        (SHARED, {}, "Pass a function"),
        (Gallery, {"sticky_actions": 0.25}, "Atari only"),
        (Gallery, {"network": lambda: nn.Conv2d(3, 8, 3)}, r"\[batch, 4, 84, 84\]"),
        (Gallery, {"network": nn.Conv2d(4, 8, 3)}, "function or class"),
    ],
)
def test_what_does_not_suit_gets_a_clear_error(game, flags, cause):
    with pytest.raises(dqn.UserError, match=cause):
        dqn.train(game, steps=10, **flags)
    assert not contents(".")


def test_own_code_must_be_given_again():
    train_tiny(steps=8)
    with pytest.raises(dqn.UserError, match="network=Stripes"):
        dqn.load("run")
    with pytest.raises(dqn.UserError, match="env=make_env"):
        dqn.evaluate(dqn.load("run", network=Stripes))
    with pytest.raises(dqn.UserError, match="Python code"):
        dqn.train(run_dir="run", steps=16)


@pytest.mark.parametrize("preset", dqn.PRESETS)
def test_an_own_network_with_batch_norm_trains_under_every_preset(preset):
    def normalised():
        return nn.Sequential(nn.Conv2d(4, 2, 21, 21), nn.BatchNorm2d(2))

    flags = {
        name: TINY[name]
        for name in ("envs", "max_frames", "eval_max_frames", "learning_starts", "update_period")
    }
    result = dqn.train(
        Corridor, preset, network=normalised, steps=108, batch_size=4, precision="bf16", **flags
    )
    assert dqn.load(result.run_dir, network=normalised).network.torso.network[1].num_batches_tracked == 8


def test_the_examples_in_the_docs_run(monkeypatch):
    train = dqn.train
    quick = {
        "steps": 240,
        "learning_starts": 200,
        "envs": 2,
        "eval_episodes": 1,
        "eval_max_frames": 40,
        "threads": 1,
    }
    monkeypatch.setattr(dqn, "train", lambda *args, **flags: train(*args, **flags | quick), raising=False)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.DOTALL)
    names = {}
    for example in examples:
        exec(example, names)
    assert len(examples) >= 3
    assert names["result"].step == 240
