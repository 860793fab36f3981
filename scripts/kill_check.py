"""Kill a real training process again and again, and check that only the steps since its last save are lost.

Kills come at seeded moments: every other one within a save, the rest at any time after the run has started.
"""

import argparse
import csv
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dqn.runs.checkpoint import Checkpoint
from dqn.runs.files import PARTIAL
from dqn.runs.folder import RunFolder
from dqn.runs.state import SavedState

LOG_PERIOD = 20
FLAGS = [
    *(
        "pong",
        "--preset=fast",
        "--envs=2",
        "--replay-capacity=2k",
        "--learning-starts=100",
        "--max-frames=200",
    ),
    *(
        "--dense-units=32",
        "--batch-size=8",
        "--threads=1",
        f"--log-period={LOG_PERIOD}",
        "--save-seconds=0.2",
    ),
    *("--eval-period=500", "--eval-episodes=1", "--eval-max-frames=100"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--run-dir", type=Path, default=Path("runs/kill-check"))
    arguments = parser.parse_args()
    folder, rng = RunFolder(arguments.run_dir), random.Random(arguments.seed)
    command = [sys.executable, "-m", "dqn", "train", *FLAGS, f"--run-dir={folder.path}"]
    saved = saved_step(folder)
    for kill in range(arguments.kills):
        in_save = kill_once(command, folder, rng, aim_at_a_save=kill % 2 == 0)
        config = folder.read_config()
        require(
            config is not None and config.starts[-1]["step"] == saved, "it didn't resume from the last save"
        )
        previous, saved = saved, saved_step(folder)
        require(saved >= previous, "the saved state went backwards")
        print(
            f"kill {kill + 1}{' during a save' * in_save}: the state is whole, at step {saved:,}", flush=True
        )
    end = (saved // LOG_PERIOD + 10) * LOG_PERIOD
    subprocess.run([*command, f"--steps={end}"], check=True, stdout=subprocess.DEVNULL)
    check_history(folder, end)
    print(f"{arguments.kills} kills; the run finished at step {end:,} with one unbroken history.")


def kill_once(command: list[str], folder: RunFolder, rng: random.Random, aim_at_a_save: bool) -> bool:
    """Returns whether the kill cut a save short."""
    partial = folder.state.with_name(folder.state.name + PARTIAL)
    started, left_behind = modified(folder.config), modified(partial)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: modified(folder.config) != started, process)
            time.sleep(rng.uniform(0, 1.5))
            if aim_at_a_save:
                wait_for(lambda: modified(partial) not in (None, left_behind), process)
                time.sleep(rng.uniform(0, 0.002))
        finally:
            process.kill()
    return modified(partial) not in (None, left_behind)


def saved_step(folder: RunFolder) -> int:
    """Reading a file verifies its checksum."""
    for path in (folder.last, folder.best):
        if path.exists():
            Checkpoint.read(path)
    return SavedState(folder.state).step if folder.state.exists() else 0


def check_history(folder: RunFolder, end: int) -> None:
    events = EventAccumulator(str(folder.path), size_guidance={"scalars": 0}).Reload()
    logged = [point.step for point in events.Scalars("train/epsilon")]
    require(logged == list(range(LOG_PERIOD, end + 1, LOG_PERIOD)), "a curve has gaps or doubles")
    games = [int(row["step"]) for row in csv.DictReader(folder.episodes.read_text().splitlines())]
    require(games == sorted(set(games)), "episodes.csv doubles back")
    require(games == [point.step for point in events.Scalars("train/score")], "the two logs of games differ")


def modified(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def wait_for(condition: Callable[[], bool], process: subprocess.Popen) -> None:
    while not condition():
        require(process.poll() is None, "the run ended by itself")
        time.sleep(0.0005)


def require(holds: bool, fault: str) -> None:
    if not holds:
        sys.exit(f"Failed: {fault}.")


if __name__ == "__main__":
    main()
