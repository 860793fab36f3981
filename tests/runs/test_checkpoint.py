import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import dqn
from dqn.runs import checkpoint
from dqn.runs.checkpoint import Checkpoint
from tests.commands import ROOT, assert_one_history
from tests.worlds import state

FIXTURE = ROOT / "tests/fixtures/run-v1"
AGENT = FIXTURE / "last.safetensors"


def test_an_agent_of_format_1_gives_the_values_that_it_gave():
    agent = dqn.load(AGENT, device="cpu")
    assert (agent.settings.game, agent.step, agent.action_names[1]) == ("pong", 60, "FIRE")
    assert agent.q_values(state(0, 1, 2, 3)) == pytest.approx(
        np.loadtxt(FIXTURE.with_suffix(".txt")), abs=1e-6
    )


def test_a_run_of_format_1_resumes():
    shutil.copytree(FIXTURE, "moved")
    assert dqn.train(run_dir="moved", steps=100).step == 100
    assert dqn.load("moved", "last").settings == dqn.load(AGENT).settings
    assert dqn.load(AGENT).settings.average_steps == 0
    assert [step for step, _ in assert_one_history("moved")["train/epsilon"]] == [20, 40, 60, 80, 100]


def test_the_shipped_agent_plays_pong_far_above_random():
    agent = dqn.load(ROOT / "checkpoints/pong.safetensors")
    trained, random = (dqn.evaluate(agent, 2, epsilon=each, max_frames=2_400).mean for each in (None, 1))
    assert trained > 0
    assert random < -10


def flip(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "cut off"),
        (lambda data: data[:-1], "cut off"),
        (lambda data: b"step,score\n1,2\n", "not a dqn checkpoint"),
        (lambda data: flip(data, len(data) - 9), "checksum"),
        (lambda data: data.replace(b"0.99,", b"0.98,"), "checksum"),
        (lambda data: safetensors.numpy.save({"weight": np.ones(3)}), "not a dqn checkpoint"),
    ],
)
def test_a_spoilt_or_foreign_file_is_refused(spoil, cause):
    Path("agent.safetensors").write_bytes(spoil(AGENT.read_bytes()))
    with pytest.raises(dqn.UserError, match=cause):
        dqn.load("agent.safetensors")


def test_a_pickle_is_refused():
    torch.save({"weight": torch.ones(3)}, "agent.pt")
    with pytest.raises(dqn.UserError, match="not a dqn checkpoint"):
        dqn.load("agent.pt")


def test_a_later_format_asks_for_an_upgrade(monkeypatch):
    agent = Checkpoint.read(AGENT)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "FORMAT_VERSION", 99)
        Path("later.safetensors").write_bytes(agent.to_bytes())
    with pytest.raises(dqn.UserError, match=r"version 99.*Upgrade"):
        dqn.load("later.safetensors")
