"""What a run shows while it trains: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from contextlib import suppress
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from dqn.runs.folder import Status

_SECONDS_BETWEEN_LINES = 10


class Display:
    def __init__(self, steps: int, quiet: bool = False) -> None:
        self._steps, self._quiet = steps, quiet
        self._bar = Progress(
            BarColumn(bar_width=None),
            TextColumn("{task.description}", markup=False),
            console=Console(highlight=False),
            auto_refresh=False,  # No thread of its own to fight the learner's.
            disable=quiet or not sys.stdout.isatty(),
        )
        self._task = self._bar.add_task("", total=steps)
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        if not self._quiet:
            # Ctrl-C also ends the `tee` that we may be writing to, and the save must still be made.
            with suppress(OSError):
                print(message, flush=True)

    def warn(self, message: str) -> None:
        with suppress(OSError):
            print(f"warning: {message}", file=sys.stderr, flush=True)

    def show(self, status: Status) -> None:
        score = "–" if status.score is None else f"{status.score:,.1f}"
        left = max(0, self._steps - status.step) / max(status.steps_per_second, 1e-3)
        text = (
            f"step {status.step:,}/{self._steps:,}  score {score}  "
            f"{status.steps_per_second:,.0f} steps/s  {duration(left)} left"
        )
        if not self._bar.disable:
            self._bar.update(self._task, completed=status.step, description=text)
            self._bar.start()
            self._bar.refresh()
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self.say(text)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e10))))
