"""evaluations.csv: a row for each evaluation game."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, get_type_hints

from dqn.errors import UserError


class EvaluationRow(NamedTuple):
    step: int  # of the run
    agent: str  # last or best
    agent_step: int
    purpose: str  # periodic, which picks the best agent; or final, on seeds that picked nothing
    protocol: str
    seed: int
    score: float
    length: int
    cut_off: int  # 1 if the frame cap ended the game


def read_evaluations(path: Path) -> list[EvaluationRow]:
    if not path.exists():
        return []
    columns = get_type_hints(EvaluationRow)
    try:
        rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
        return [EvaluationRow(*(kind(row[name]) for name, kind in columns.items())) for row in rows]
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise UserError(
            f"{path} is damaged ({error!r}). Restore it, or move it out of the folder."
        ) from error


def evaluations_to_bytes(rows: Iterable[EvaluationRow]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([EvaluationRow._fields, *rows])
    return text.getvalue().encode()


def final_rows(rows: Iterable[EvaluationRow], step: int, agent: str) -> list[EvaluationRow]:
    return [row for row in rows if (row.step, row.agent, row.purpose) == (step, agent, "final")]
