"""Reading run folders, finished or not."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dqn.config import Settings
from dqn.errors import UserError
from dqn.runs.evaluations import EvaluationRow, read_evaluations
from dqn.runs.folder import RunFolder
from dqn.runs.provenance import describe_code


@dataclass(frozen=True)
class Result:
    path: Path
    settings: Settings
    name: str
    state: str
    step: int
    seconds: float | None
    code: frozenset[str]
    episodes: np.ndarray  # rows of step and score
    held_out: np.ndarray  # rows of step and mean max-Q
    evaluations: list[EvaluationRow]


def find_runs(paths: Iterable[Path]) -> list[Path]:
    """The run folders at or below these paths, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise UserError(f"{path} is not a folder. Name run folders, or a folder that holds them.")
        markers = [*path.rglob("config.json"), *path.rglob("episodes.csv")]
        found |= {marker.parent.resolve(): marker.parent for marker in markers}
    if not found:
        raise UserError("There is no run in the folders that you named. `dqn train` makes them under runs.")
    return sorted(found.values())


def read_result(path: Path) -> Result:
    """Raises `UserError` for a damaged folder."""
    folder = RunFolder(path)
    try:
        config = folder.read_config()
    except UserError as error:
        raise UserError(f"config.json can't be read: {error.__cause__ or error}") from error
    assert config is not None
    status, evaluations = folder.read_status(), read_evaluations(folder.evaluations)
    episodes, held_out = _read_columns(folder.episodes, "score"), _read_columns(folder.held_out, "mean_max_q")
    logged = [*episodes[-1:, 0], *held_out[-1:, 0], *(row.step for row in evaluations)]
    if status and not folder.episodes.exists():
        raise UserError("episodes.csv is missing")
    return Result(
        path,
        config.settings,
        config.options.name,
        state=status.state if status and status.state != "running" else "unfinished",
        step=int(max([status.step if status else 0, *logged])),
        seconds=status.seconds if status else None,
        code=frozenset(map(describe_code, config.starts)),
        episodes=episodes,
        held_out=held_out,
        evaluations=evaluations,
    )


def _read_columns(path: Path, column: str) -> np.ndarray:
    try:
        header, _, body = (path.read_text("utf-8-sig") if path.exists() else "").partition("\n")
        body = body[: body.rfind("\n") + 1]  # A live run may be in the middle of a line.
        if not body.strip():
            return np.empty((0, 2))
        names = header.split(",")
        rows = np.loadtxt(
            io.StringIO(body), delimiter=",", usecols=(names.index("step"), names.index(column)), ndmin=2
        )
    except (ValueError, OSError) as error:
        raise UserError(f"{path.name} can't be read: {error}") from error
    if not np.isfinite(rows).all() or (np.diff(rows[:, 0]) < 0).any():
        raise UserError(f"{path.name} holds steps out of order, or values that aren't finite")
    return rows
