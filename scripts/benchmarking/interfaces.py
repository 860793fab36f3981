"""How long the commands and calls take that users wait for."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import dqn
from benchmarking import evaluating
from dqn.machine import allowed_cores

DQN = [sys.executable, "-m", "dqn"]
AGENT = Path(__file__).parents[2] / "checkpoints/pong.safetensors"


def measure(device: str) -> dict[str, str]:
    agent, state = dqn.load(AGENT, device=device), np.zeros((4, 84, 84), np.uint8)
    figures = {"`dqn --help`": f"{_seconds(lambda: _run('--help'), 5):.2f} s"}
    with tempfile.TemporaryDirectory() as folder:
        starts = [_start_up(device, Path(folder, str(turn))) for turn in range(3)]
        figures["`dqn train pong`, up to its first step"] = f"{statistics.median(starts):.1f} s"
        short = (
            "train",
            "pong",
            "--preset=fast",
            "--steps=2k",
            f"--device={device}",
            f"--runs-root={folder}",
        )
        figures["a whole run of 2k steps, with its evaluation"] = f"{_seconds(lambda: _run(*short)):.1f} s"
        figures["`dqn.evaluate`, 1 game of Pong"] = f"{_seconds(lambda: dqn.evaluate(agent, 1)):.1f} s"
        for game in ("pong", "breakout", "seaquest"):
            shipped = dqn.load(AGENT.with_stem(game), device=device)
            figures[f"30 games of {game.title()}"] = evaluating.measure(shipped, 30)
        for suffix in (".webm", ".mp4"):
            video = Path(folder, "pong").with_suffix(suffix)
            seconds = _seconds(partial(dqn.evaluate, agent, 1, video=video))
            figures[f"one game of Pong, played and filmed as {suffix}"] = f"{seconds:.1f} s"
    figures["`agent.act`, one state"] = f"{_seconds(lambda: agent.act(state), 500) * 1e3:.2f} ms"
    return figures


def measure_sweep(steps: int = 20_000) -> dict[str, str]:
    flags = ("--games=pong", "--preset=fast", f"--steps={steps}", "--device=cpu", "--threads=1")
    no_evaluation = ("--eval-episodes=0", "--final-episodes=0")
    cores, speeds = allowed_cores(), []
    for runs in (1, cores):
        with tempfile.TemporaryDirectory() as folder:
            command = ("sweep", *flags, *no_evaluation, f"--seeds=1-{runs}", f"--runs-root={folder}")
            speeds.append(runs * steps / _seconds(partial(_run, *command)))
    return {
        "one run on one core, start-up included": f"{speeds[0]:,.0f} steps/s",
        f"{cores} runs at once": f"{speeds[1]:,.0f} steps/s, {speeds[1] / speeds[0]:.2f}×",
    }


def _start_up(device: str, run_dir: Path) -> float:
    """The first report comes with the first round that ends a second or more into the run."""
    start = time.perf_counter()
    command = [*DQN, "train", "pong", f"--device={device}", f"--run-dir={run_dir}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not (run_dir / "status.json").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
        return time.perf_counter() - start


def _run(*arguments: str) -> None:
    subprocess.run([*DQN, *arguments], check=True, stdout=subprocess.DEVNULL)


def _seconds(function: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
