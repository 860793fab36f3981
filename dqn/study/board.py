"""A sweep's table: live on a terminal, plain lines anywhere else."""

import time
from collections import Counter

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from dqn.study.sweep import Run

_SECONDS_BETWEEN_DRAWS = {True: 1, False: 60}  # by whether it is a terminal


class Board:
    def __init__(self, runs: list[Run], states: dict[str, str]) -> None:
        self._runs, self._states = runs, states
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._announced = dict(states)
        self._drawn = time.monotonic()

    def update(self) -> None:
        live = self._console.is_terminal
        for name, state in self._states.items():
            if not live and self._announced[name] != state:
                print(f"{name}: {state}", flush=True)
        self._announced = dict(self._states)
        if time.monotonic() - self._drawn < _SECONDS_BETWEEN_DRAWS[live]:
            return
        self._drawn = time.monotonic()
        if live:
            self._live.start()
            self._live.update(self._table(self._most_telling(self._console.height - 5)), refresh=True)
        else:
            self._print([run for run in self._runs if self._states[run.name] == "running"])

    def close(self) -> None:
        self._live.stop()
        self._print(self._runs)

    def _most_telling(self, count: int) -> list[Run]:
        if len(self._runs) <= count:
            return self._runs
        ranks = {"running": 0, "saving": 0, "failed": 1, "finished": 3}
        return sorted(self._runs, key=lambda run: ranks.get(self._states[run.name], 2))[: max(1, count)]

    def _print(self, runs: list[Run]) -> None:
        console = self._console if self._console.is_terminal else Console(width=400, highlight=False)
        console.print(self._table(runs))

    def _table(self, runs: list[Run]) -> Table:
        counts = Counter(state.partition(" (")[0] for state in self._states.values())
        caption = ", ".join(f"{count} {state}" for state, count in counts.items())
        table = Table(box=None, caption=caption, caption_justify="left", pad_edge=False)
        table.add_column("run", overflow="fold")
        table.add_column("state")
        for heading in ("step", "of", "score", "steps/s"):
            table.add_column(heading, justify="right")
        for run in runs:
            state, status = self._states[run.name], run.folder.read_status()
            table.add_row(
                Text(run.name),
                Text(state),
                f"{status.step if status else 0:,}",
                f"{run.options.steps:,}",
                f"{status.score:,.1f}" if status and status.score is not None else "",
                f"{status.steps_per_second:,.0f}" if status and state.startswith("running") else "",
            )
        return table
