"""All that a run writes beside its resume state. A write that fails is kept, and tried again."""

from pathlib import Path

from dqn.runs.evaluations import EvaluationRow, evaluations_to_bytes, read_evaluations
from dqn.runs.files import write_whole
from dqn.runs.folder import RunFolder
from dqn.runs.logs import Curves, Table


class Records:
    def __init__(self, folder: RunFolder, step: int, curve_sizes: dict[str, int]) -> None:
        """Take up the folder's history at `step`, dropping what it tells of later steps."""
        self.folder = folder
        self.curves = Curves(folder.path, step, curve_sizes)
        self.episodes = Table(folder.episodes, ("step", "score", "length"), step)
        self.held_out = Table(folder.held_out, ("step", "mean_max_q"), step)
        self._waiting: dict[Path, bytes] = {}
        self._evaluations = [row for row in read_evaluations(folder.evaluations) if row.step <= step]
        self.add_evaluation([])

    def add_evaluation(self, rows: list[EvaluationRow]) -> None:
        repeated = {row[:4] for row in rows}
        self._evaluations = [row for row in self._evaluations if row[:4] not in repeated] + rows
        self.put(self.folder.evaluations, evaluations_to_bytes(self._evaluations))

    def put(self, path: Path, data: bytes) -> None:
        self._waiting[path] = data

    def flush(self, durable: bool = False) -> None:
        for journal in (self.curves, self.episodes, self.held_out):
            journal.flush(durable)
        for path in list(self._waiting):
            write_whole(path, self._waiting[path])
            del self._waiting[path]
