"""Running `dqn` as users do, and reading what it leaves."""

import csv
import subprocess
import sys
import time
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dqn.cli import main
from dqn.runs.folder import RunFolder
from tests.worlds import SMALL_ATARI, as_arguments

ROOT = Path(__file__).parents[1]
DQN = [sys.executable, "-m", "dqn"]
TRAIN = ["train", "pong", "--run-dir=run", *as_arguments(SMALL_ATARI)]


def exit_status(*arguments):
    """Run the command in this process."""
    try:
        main([str(word) for word in arguments])
    except SystemExit as stop:
        return stop.code
    return 0


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*DQN, *arguments], text=True, **pipes | options)


def wait_until(condition, process=None, patience=120, pause=0.002):
    """The patience only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not condition():
        assert process is None or process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(pause)


def step_of(path):
    status = RunFolder(Path(path)).read_status()
    return status.step if status else 0


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def curves(path):
    """By tag, the (step, value) pairs that TensorBoard's Python loader finds."""
    events = EventAccumulator(str(path), size_guidance={"scalars": 0}).Reload()
    return {
        tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]
    }


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_one_history(path):
    logged = curves(path)
    for points in logged.values():
        steps = [step for step, _ in points]
        assert steps == sorted(set(steps))
    rows = [(int(row["step"]), float(row["score"])) for row in read_csv(Path(path) / "episodes.csv")]
    assert [step for step, _ in rows] == [step for step, _ in logged.get("train/score", [])]
    return logged
