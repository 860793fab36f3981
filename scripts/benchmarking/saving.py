"""A real run that fills a replay memory of 1M steps by random play, learns a little, and is saved."""

import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarking.interfaces import DQN
from dqn.atari.emulators import AtariGame
from dqn.learning.device import choose_hardware
from dqn.loop import Trainer
from dqn.machine import describe_bytes
from dqn.runs.folder import RunFolder
from dqn.runs.plan import plan_run
from dqn.runs.state import SavedState, save_state

CAPACITY = 1_000_000
STEPS_WHEN_FULL = 16_000


def measure(device: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, "run")
        flags = [f"--learning-starts={CAPACITY}", f"--steps={CAPACITY + STEPS_WHEN_FULL}", "--eval-period=0"]
        command = [*DQN, "train", "pong", *flags, f"--device={device}", f"--run-dir={path}"]
        figures = _watch_memory(command, path)
        plan = plan_run({"run_dir": path, "device": device})
        trainer = Trainer(plan.settings, AtariGame(plan.settings), choose_hardware(plan.options), CAPACITY)
        start = time.perf_counter()
        extras = SavedState(plan.folder.state).restore(trainer)
        loaded = time.perf_counter()
        save_state(plan.folder.state, trainer, {}, extras)
        return figures | {
            "loading": f"{loaded - start:.1f} s",
            "saving": f"{time.perf_counter() - loaded:.1f} s",
            "on disk": describe_bytes(plan.folder.state.stat().st_size),
        }


def _watch_memory(command: list[str], path: Path) -> dict[str, str]:
    folder, peak, when_full = RunFolder(path), 0, []
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            size, status = process.memory_info().rss, folder.read_status()
            peak = max(peak, size)
            if status and CAPACITY + 1_000 < status.step < CAPACITY + STEPS_WHEN_FULL - 1_000:
                when_full.append(size)
            time.sleep(0.05)
    return {
        "memory once full, first and last": f"{when_full[0] / 1e6:,.0f} and {when_full[-1] / 1e6:,.0f} MB",
        "peak memory, with evaluation and saving": f"{peak / 1e6:,.0f} MB",
    }
