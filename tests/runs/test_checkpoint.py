import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import dqn
from dqn.runs import checkpoint
from dqn.runs.checkpoint import Checkpoint
from dqn.runs.versions import FORMAT_VERSION
from tests.commands import ROOT, assert_one_history
from tests.worlds import state

FIXTURES = ROOT / "tests/fixtures"
AGENT = FIXTURES / "run-v1/last.safetensors"
each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@each_format
def test_an_agent_of_each_format_gives_the_values_that_it_gave(version):
    agent = dqn.load(FIXTURES / f"run-v{version}/last.safetensors", device="cpu")
    assert (agent.settings.game, agent.step, agent.action_names[1]) == ("pong", 60, "FIRE")
    expected = np.loadtxt(FIXTURES / f"run-v{version}.txt")
    assert agent.q_values(state(0, 1, 2, 3)) == pytest.approx(expected, abs=1e-6)


@each_format
def test_a_run_of_each_format_resumes(version):
    shutil.copytree(FIXTURES / f"run-v{version}", "moved")
    settings = dqn.load("moved", "last").settings
    assert dqn.train(run_dir="moved", steps=100).step == 100
    assert dqn.load("moved", "last").settings == settings
    assert [step for step, _ in assert_one_history("moved")["train/epsilon"]] == [20, 40, 60, 80, 100]


def test_format_1_had_no_averaging_and_a_fixed_n_step():
    settings = dqn.load(AGENT).settings
    assert (settings.average_steps, settings.n_step_until) == (0, 0)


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


def test_a_run_of_a_later_format_is_not_called_damaged():
    config = shutil.copytree(FIXTURES / "run-v2", Path("later")) / "config.json"
    config.write_text(config.read_text().replace('"format_version": 2', '"format_version": 99'))
    with pytest.raises(dqn.UserError, match=r"^later has format version 99.*Upgrade dqn to open it.$"):
        dqn.train(run_dir="later")
