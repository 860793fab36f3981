import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from dqn.config import FIELDS
from dqn.presets import PRESETS
from tests.commands import ROOT, TRAIN, contents, exit_status, start

RUN = ROOT / "tests/fixtures/run-v1"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train", "Name a game"),
        ("train pnog", "Did you mean pong"),
        ("train combat", "one player"),
        ("train custom:Mine", "Python code"),
        ("train pong --preset fats", "fast"),
        ("train pong --step 5", "Did you mean --steps"),
        ("train pong --steps", "expected one argument"),
        ("train pong --steps lots", "whole number"),
        ("train pong --steps -5k", "--steps must lie between"),
        ("train pong --envs 0", "--envs"),
        ("train pong --envs 1M", "1,024"),
        ("train pong --frame-skip 0", "--frame-skip"),
        ("train pong --max-frames 3e9", "--max-frames"),
        ("train pong --seed -1", "--seed"),
        ("train pong --discount 1.5", "--discount"),
        ("train pong --learning-rate nan", "--learning-rate"),
        ("train pong --learning-rate 0,001", "such as 0.25"),
        ("train pong --optimizer lion", "adam"),
        ("train pong --preset dqn2013 --double", "target network"),
        ("train pong --name ../up", "--name"),
        ("train pong --device gpu", "cuda:N"),
        ("train pong --device cuda:99", "cuda:99"),
        ("train pong --replay-capacity 1B --steps 1B", "GB"),
        ("train pong --runs-root /dev/null/runs --steps 9", "/dev/null/runs"),
        ("train --run-dir nowhere", "no run in nowhere"),
        ("evaluate missing.safetensors", "no checkpoint at missing"),
        ("evaluate .", "no agent"),
        ("evaluate {RUN} --at 1M", "It has: best, last"),
        ("evaluate {RUN} --at latest", "best or last"),
        ("evaluate {RUN}/last.safetensors --at best", "single agent"),
        ("evaluate {RUN} --episodes 0", "--episodes"),
        ("evaluate {RUN} --episodes 1M", "10,000"),
        ("evaluate {RUN} --epsilon 2", "--epsilon"),
        ("evaluate {RUN} --video game.gif", ".webm"),
        ("evaluate {RUN} --video missing/game.webm", "folder that exists"),
        ("sweep", "--games"),
        ("sweep --games pong pnog", "Did you mean"),
        ("sweep --games pong --vary target-period", "target-period=0,10k"),
        ("sweep --games pong --vary target-period=0,10,000", "commas separate"),
        ("sweep --games pong --vary traget-period=0", "Did you mean --target-period"),
        ("sweep --games pong --double --vary target-period=0,10k", "second opinion"),
        ("sweep --games pong --vary seed=1,2", "--seeds"),
        ("sweep --games atari57 --seeds 0-999999999", "at most 10,000"),
        ("sweep --games pong --seeds 0 1 --run-dir here", "--runs-root"),
        ("sweep --games pong --replay-capacity 1B --steps 1B --device cpu", "GB"),
        ("sweep --games pong --jobs 0", "--jobs"),
        ("sweep --games pong -- --time=5", "--slurm"),
        ("report nowhere", "not a folder"),
        ("report .", "no run"),
        ("report {RUN} --reference missing.csv", "missing.csv"),
        ("classic bandit", "bandits"),
    ],
)
def test_a_mistake_gets_a_line_or_two_and_writes_nothing(command, cause, capsys):
    assert exit_status(*(word.format(RUN=RUN) for word in command.split())) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert len(message.splitlines()) <= 2
    assert not list(Path().iterdir())


def test_training_says_what_it_does_and_ends_with_a_command_that_works(capsys):
    assert (
        exit_status("train", "Ms.", "Pac-Man", *TRAIN[2:], "--steps", "0.1k", "--learning_rate", "1e-3") == 0
    )
    output = capsys.readouterr().out
    for words in (
        "ms_pacman, 9 actions",
        "frame skip 4",
        "sticky actions 0",
        "cpu",
        "precision",
        "MB",
        "run folder",
    ):
        assert words in output
    assert "\x1b" not in output
    assert exit_status(*output.splitlines()[-1].split()[1:], "--episodes=2") == 0
    output = capsys.readouterr().out
    assert "95% interval" in output
    assert "2 of the games reached the cap" in output


def test_a_long_run_on_a_cpu_mentions_fast_and_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    flags = ["--steps=50M", "--replay-capacity=1k", "--stop-at-score=0", "--max-frames=8"]
    process = start(*TRAIN, *flags, stdout=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"})
    os.close(theirs)
    output = b""
    with suppress(OSError):  # How Linux says that the other end has closed.
        while chunk := os.read(ours, 4096):
            output += chunk
    assert process.wait() == 0
    for words in ("--preset fast", "━", "score 0.0", "steps/s"):
        assert words in output.decode()


def test_json_is_one_object_and_nothing_else():
    before = contents(RUN)
    command = [sys.executable, ROOT / "scripts/evaluate.py", RUN, "--episodes=2", "--json", "--epsilon=1"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    printed = json.loads(result.stdout)
    assert (printed["game"], len(printed["scores"]), printed["protocol"]["epsilon"]) == ("pong", 2, 1)
    assert result.stderr == ""
    assert contents(RUN) == before


def test_help_explains_every_flag_without_loading_pytorch():
    command = [sys.executable, "-X", "importtime", ROOT / "scripts/train.py", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert " torch" not in result.stderr
    assert all(f"--{name.replace('_', '-')}" in result.stdout for name in FIELDS if name != "game")


def test_games_and_presets_are_listed(capsys):
    assert exit_status("games") == 0
    assert len(capsys.readouterr().out.split()) == 104
    assert exit_status("presets") == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert list(PRESETS) in lines
    assert next(line for line in lines if line[:1] == ["--target-period"])[1:3] == ["0", "10k"]
