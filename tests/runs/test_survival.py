"""Real training processes, stopped, killed and starved of disk."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dqn.runs.files import Journal
from dqn.runs.state import SavedState
from tests.commands import ROOT, TRAIN, assert_one_history, exit_status, start, step_of, wait_until

STATE = Path("run/state/state.zst")
PARTIAL = Path("run/state/state.zst.partial")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_says_how_to_continue(number, status):
    process = start(*TRAIN, "--steps=1M", "--replay-capacity=1k")
    wait_until(lambda: step_of("run") > 100, process)
    process.send_signal(number)
    output = process.communicate()[0]
    assert process.returncode == status
    assert "dqn train --run-dir run" in output
    assert "Traceback" not in output
    step = SavedState(STATE).step
    assert step == step_of("run")
    assert exit_status("train", "--run-dir=run", f"--steps={step + 20}") == 0
    assert_one_history("run")


def test_a_second_ctrl_c_leaves_in_mid_save_with_the_previous_state_whole():
    assert exit_status(*TRAIN, "--steps=60") == 0
    script = """
import os, signal, sys
from dqn import cli, loop
from dqn.runs import state

def interrupting(function):
    def generator(*arguments):
        for item in function(*arguments):
            os.kill(os.getpid(), signal.SIGINT)
            yield item
    return generator

loop.Trainer.rounds, state._pieces = interrupting(loop.Trainer.rounds), interrupting(state._pieces)
cli.main(["train", "--run-dir=run", "--steps=1k"])
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 130
    assert SavedState(STATE).step == 60
    assert not PARTIAL.exists()


def test_kills_at_seeded_moments_lose_only_the_steps_since_the_last_save():
    command = [sys.executable, ROOT / "scripts/kill_check.py", "--kills=4", "--run-dir=run"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "during a save" in result.stdout
    assert_one_history("run")


def limit_file_size(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_after_write_errors_the_previous_state_resumes_and_the_next_save_works():
    assert exit_status(*TRAIN, "--steps=60") == 0
    before = STATE.read_bytes()
    process = start(*TRAIN, "--steps=10k", "--save-seconds=0.1", preexec_fn=lambda: limit_file_size(50_000))
    output = process.communicate()[0]
    assert (process.returncode, output.count("training goes on")) == (1, 2)
    assert "3 saves in a row failed" in output
    assert "Traceback" not in output
    assert STATE.read_bytes() == before
    assert not PARTIAL.exists()
    assert exit_status(*TRAIN, "--steps=120") == 0
    assert SavedState(STATE).step == 120
    assert_one_history("run")


def test_a_log_that_a_write_error_cut_short_is_made_whole():
    journal = Journal(Path("log"))
    journal.write(b"0123456789")
    limit_file_size(4)
    try:
        with pytest.raises(OSError, match="too large"):
            journal.flush()
    finally:
        limit_file_size(resource.RLIM_INFINITY)
    journal.write(b"ab")
    journal.flush()
    assert Path("log").read_bytes() == b"0123456789ab"
