"""Tiny picture worlds whose exact values are known, and quick ways to train on them."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from torch import nn

import dqn
from dqn.classic.mdp import MDP, value_iteration
from dqn.config import RunOptions
from dqn.custom import GymGame
from dqn.learning.device import choose_hardware
from dqn.loop import Trainer
from dqn.presets import configure

DISCOUNT = 0.8
STRIPES = 4


def picture(place):
    """A bright stripe at the place."""
    image = np.zeros((84, 84), np.uint8)
    image[place * 21 : (place + 1) * 21] = 255
    return image


def state(*places):
    """The stack after visiting these places, from the start of a game."""
    return np.stack([np.zeros((84, 84), np.uint8)] * (4 - len(places)) + [picture(place) for place in places])


class PictureWorld(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (84, 84), np.uint8)
    action_space = gym.spaces.Discrete(2)


class Corridor(PictureWorld):
    """Three places and a terminal one. Staying pays 0.15 at the first place; leaving the last pays 1.

    Staying at the first place for ever is best, which only shows if time limits are not terminal.
    """

    REWARDS: ClassVar = [[0.15, 0], [0, 0], [0, 1], [0, 0]]
    NEXT: ClassVar = [[0, 1], [1, 2], [2, 3], [3, 3]]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(3))
        return picture(self.place), {}

    def step(self, action):
        reward, self.place = self.REWARDS[self.place][action], self.NEXT[self.place][action]
        return picture(self.place), reward, self.place == 3, False, {}

    @classmethod
    def exact_q(cls):
        return value_iteration(MDP(np.eye(4)[cls.NEXT], cls.REWARDS), DISCOUNT)[:3]


class CoinToss(PictureWorld):
    """One step, which pays 1 with chance 1/4 and else −1."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return picture(0), {}

    def step(self, action):
        return picture(1), 1.0 if self.np_random.random() < 0.25 else -1.0, True, False, {}


class Casino(CoinToss):
    """Eight fair bets, for ever: every true value is 0.

    Each bet wins and loses in turn, unseen. So minibatches are noisy, but the memory as a whole holds no
    luck, which both of Double's networks would learn.
    """

    action_space = gym.spaces.Discrete(8)

    def __init__(self):
        self.payouts = np.ones(8)

    def step(self, action):
        self.payouts[action] *= -1
        return picture(0), self.payouts[action], False, False, {}


class Stripes(nn.Module):
    """Reads one pixel of each stripe in the newest frame."""

    def forward(self, pictures):
        return pictures[:, -1, 10::21, 0] * 2


TINY = {
    "envs": 4,
    "max_frames": 4,
    "eval_max_frames": 4,
    "dense_units": 32,
    "replay_capacity": 2_000,
    "learning_starts": 100,
    "batch_size": 16,
    "update_period": 1,
    "discount": DISCOUNT,
    "target_period": 40,
    "optimizer": "adam",
    "learning_rate": 3e-3,
    "optimizer_epsilon": 1e-4,
    "epsilon_final": 1.0,
    "epsilon_decay_steps": 0,
    "importance_steps": 1_000,
    "precision": "fp32",
    "device": "cpu",
    "threads": 1,
}

SMALL_ATARI = {
    "envs": 2,
    "network": "small",
    "dense_units": 8,
    "learning_starts": 40,
    "batch_size": 4,
    "max_frames": 200,
    "eval_max_frames": 100,
    "target_period": 20,
    "epsilon_decay_steps": 50,
    "log_period": 20,
    "eval_episodes": 1,
    "device": "cpu",
    "threads": 1,
}

EXTENSIONS = {
    "plain": {},
    "no-target": {"target_period": 0},
    "double": {"double": True},
    "dueling": {"dueling": True, "layer_norm": True},
    "n-step": {"n_step": 3},
    "prioritized": {"prioritized": True},
    "noisy": {"noisy": True},
    "munchausen": {"munchausen": True},
    "averaged": {"average_steps": 20},
    "c51": {"head": "c51", "atoms": 11, "value_min": -1.0, "value_max": 1.5},
    "qr": {"head": "qr", "atoms": 8},
    "munchausen-no-target": {"munchausen": True, "target_period": 0},
    "munchausen-qr": {"munchausen": True, "head": "qr", "atoms": 8},
    "rainbow": {
        "double": True,
        "dueling": True,
        "n_step": 3,
        "prioritized": True,
        "noisy": True,
        "head": "c51",
        "atoms": 11,
        "value_min": -1.0,
        "value_max": 1.5,
        "max_grad_norm": 10.0,
    },
}


def train_tiny(world=Corridor, **flags):
    return dqn.train(world, **{"network": Stripes, "quiet": True, "run_dir": "run"} | TINY | flags)


def load_tiny(path="run", at="last"):
    return dqn.load(path, at, "cpu", network=Stripes)


def tiny_trainer(world=Corridor, rows=10_000, torso=Stripes, **flags):
    """A trainer with no folder, and the generator of its rounds."""
    game = GymGame(world)
    settings, options = configure(game.name, **TINY | flags)
    trainer = Trainer(settings, game, choose_hardware(options), rows, torso)
    return trainer, trainer.rounds(game.open(settings.envs, settings.max_frames))


def run_to(step, trainer, rounds):
    episodes = []
    while trainer.step < step:
        episodes += next(rounds)
    return episodes


def as_arguments(flags):
    return [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]


CPU = choose_hardware(RunOptions(device="cpu")).device
