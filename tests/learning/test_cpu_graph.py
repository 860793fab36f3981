"""A replay must give what the plain path gives, bit for bit."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from dqn.learning.cpu_graph import Recordings
from dqn.presets import PRESETS, configure
from tests.worlds import EXTENSIONS, SMALL_ATARI, as_arguments, run_to, tiny_trainer, train_tiny


def assert_trains_like_the_plain_path(**flags):
    # Seven emulators make rounds of three updates and of four. Mostly greedy actions make acting matter.
    flags = {
        "envs": 7,
        "update_period": 2,
        "batch_size": 4,
        "epsilon_final": 0.2,
        "target_period": 14,
    } | flags
    learners, calls = [], []
    for cpu_graph in (False, True):
        trainer, rounds = tiny_trainer(torso=None, **flags, cpu_graph=cpu_graph)
        run_to(119, trainer, rounds)
        trainer.learner.online.register_forward_hook(lambda *_, name=cpu_graph: calls.append(name))
        run_to(147, trainer, rounds)
        learners.append(trainer.learner.tensors())
    assert set(calls) == {False}, "Only the plain path should still be calling the network's Python."
    assert_close(*learners, atol=0, rtol=0)


@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_every_extension_trains_as_on_the_plain_path(flags):
    assert_trains_like_the_plain_path(**flags, network="small")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_trains_as_on_the_plain_path(preset, precision):
    own = configure("pong", preset)[0]
    flags = {"optimizer": own.optimizer, "dense_units": 96}  # Enough units for the large layers' own kernel.
    assert_trains_like_the_plain_path(preset=preset, precision=precision, **flags)


def test_a_replay_follows_views_writes_and_lasting_tensors():
    scale, total, calls = torch.tensor([1.0, 10.0]), torch.zeros(3), []

    def function(table):
        calls.append(table)
        doubled = table * 2
        doubled[0] += 1
        total[1:] += doubled.T[1] * scale
        return doubled.t_().view(torch.int32).view(torch.float32).clone()[0]

    recordings = Recordings()
    first = recordings.run(function, np.float32([[1, 2], [3, 4]]))
    assert (first.tolist(), total.tolist()) == ([3, 6], [0, 5, 80])
    scale.neg_()
    second = recordings.run(function, np.float32([[0, 5], [1, 2]]).T)
    assert (second.tolist(), total.tolist(), len(calls)) == ([1, 10], [0, 2, 40], 1)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x if x.sum() > 0 else -x, [3, -1]),
        (lambda x: x * x.max().item(), [-3, 1]),
        (lambda x: x[x > 0][:, None] * 2, [[2]]),
    ],
    ids=["branch", "item", "mask"],
)
def test_a_function_that_reads_values_keeps_reading_them(function, expected):
    recordings = Recordings()
    recordings.run(function, np.float32([2, 5]))
    assert recordings.run(function, np.float32([-3, 1])).tolist() == expected


def test_the_python_in_a_users_loss_runs_in_every_update():
    calls = []

    def counted(predictions, targets):
        calls.append(len(predictions))
        return (predictions - targets).square()

    train_tiny(network="small", loss=counted, steps=140, eval_episodes=0)
    assert calls == [16] * 40


def test_recording_does_not_wait_for_pytorchs_compiler_to_load():
    arguments = ["train", "pong", "--steps=60", *as_arguments(SMALL_ATARI)]
    command = [sys.executable, "-X", "importtime", "-m", "dqn", *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "dqn.learning.cpu_graph" in imports
    assert "torch._dynamo" not in imports
