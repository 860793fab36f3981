"""TensorBoard curves and CSV tables, with one history however often the run is resumed."""

import time
from collections.abc import Iterable
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from dqn.runs.files import Journal

_EVENTS = "events.out.tfevents."


class Table(Journal):
    """A CSV file of numbers, whose first column is the step."""

    def __init__(self, path: Path, columns: Iterable[str], up_to_step: int) -> None:
        """Rows after `up_to_step` tell of steps that were lost, and are dropped."""
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
        while lines and (
            not lines[-1].endswith(b"\n") or (len(lines) > 1 and _is_lost(lines[-1], up_to_step))
        ):
            lines.pop()
        super().__init__(path, keep=sum(map(len, lines)))
        if not lines:
            self.write(",".join(columns).encode() + b"\n")

    def add(self, row: Iterable[float]) -> None:
        self.write(",".join(f"{value:.15g}" for value in row).encode() + b"\n")


class Curves(Journal):
    """TensorBoard scalars. The stock writer won't do: one write error ends its thread for good."""

    def __init__(self, folder: Path, step: int, saved_sizes: dict[str, int]) -> None:
        """`saved_sizes` are the `sizes()` at the save that is being resumed, at `step`."""
        self._earlier = [
            Journal(path, saved_sizes.get(path.name, 0)) for path in folder.glob(_EVENTS + "*.dqn")
        ]
        # Files are numbered, as TensorBoard reads them by name and clocks differ between machines.
        number = 1 + max((int(journal.path.suffixes[-2][1:]) for journal in self._earlier), default=0)
        super().__init__(folder / f"{_EVENTS}{number:06}.dqn")
        self._uncut = list(self._earlier)
        self._records = RecordWriter(self)
        self._add(Event(file_version="brain.Event:2"))
        # A TensorBoard that is already open has read the lost steps; this tells it to forget them.
        self._add(Event(step=step + 1 if step else 0, session_log=SessionLog(status=SessionLog.START)))

    def add(self, step: int, scalars: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
        self._add(Event(step=step, summary=Summary(value=values)))

    def flush(self, durable: bool = False) -> None:
        while self._uncut:
            self._uncut[-1].flush()
            self._uncut.pop()
        super().flush(durable)

    def sizes(self) -> dict[str, int]:
        return {journal.path.name: journal.size for journal in (*self._earlier, self)}

    def _add(self, event: Event) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())


def _is_lost(line: bytes, last_step: int) -> bool:
    step = line.partition(b",")[0]
    return not step.isdigit() or int(step) > last_step
