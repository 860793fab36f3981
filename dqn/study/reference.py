"""Published learning curves, from a CSV file with the columns game, source, frames, mean, min and max."""

import csv
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from dqn.atari.games import find_game
from dqn.errors import UserError
from dqn.study.pooling import Curve

FRAMES_PER_STEP = 4
_COLUMNS = ("game", "source", "frames", "mean", "min", "max")

References = dict[str, dict[str, Curve]]
"""By game, then by source."""


def read_references(path: Path) -> References:
    delimiter, rows = _read_rows(path)
    points = defaultdict(list)
    game_of = cache(find_game)
    for (line, (game, source, *_)), numbers in zip(
        rows.items(), _read_numbers(path, delimiter, rows), strict=True
    ):
        try:
            points[game_of(game), source].append(numbers)
        except UserError as error:
            raise UserError(f"{path}, line {line}: {error}") from None
    references: References = defaultdict(dict)
    for (game, source), listed in points.items():
        frames, mean, low, high = np.array(sorted(set(listed))).T
        if not np.diff(frames).all():
            raise UserError(f"{path} has two different points at the same frames for {game}, {source}.")
        references[game][source] = Curve(frames / FRAMES_PER_STEP, mean, low, high)
    return dict(references)


def _read_rows(path: Path) -> tuple[str, dict[int, list[str]]]:
    """The delimiter, and the cells of our columns by line number. Titles and blank rows are passed over."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UserError(f"Can't read {path} ({error}). It must be a CSV file, saved as UTF-8.") from None
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            header = [cell.strip(' "').lower() for cell in line.split(delimiter)]
            if not set(_COLUMNS) <= set(header):
                continue
            reader, rows = csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True), {}
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[len(header) :]):
                    raise UserError(
                        f"{path}, line {number + reader.line_num}, has more cells than the header."
                    )
                if any(cells) and [cell.lower() for cell in cells] != header:
                    cells += [""] * len(header)
                    rows[number + reader.line_num] = [cells[header.index(name)] for name in _COLUMNS]
            if not rows:
                raise UserError(f"{path} has a header but no points.")
            return delimiter, rows
    raise UserError(f"{path} needs a header row with the columns {', '.join(_COLUMNS)}.")


def _read_numbers(path: Path, delimiter: str, rows: dict[int, list[str]]) -> list[tuple[float, ...]]:
    """The whole file is read with a decimal point or with a decimal comma, whichever fits every cell."""
    cells = [(line, cell) for line, row in rows.items() for cell in row[2:]]
    readings = [np.array([_number(cell, *marks) for _, cell in cells]) for marks in (".,", ",.")]
    fitting = [reading for reading in readings if not np.isnan(reading).any()]
    if not fitting:
        line, cell = cells[np.isnan(min(readings, key=lambda reading: np.isnan(reading).sum())).argmax()]
        raise UserError(f"{path}, line {line}: {cell!r} is not a number like the file's others.")
    if delimiter != "," and (unsure := fitting[0] != fitting[-1]).any():
        line, cell = cells[unsure.argmax()]
        raise UserError(
            f"{path}, line {line}: is the mark in {cell} a decimal one? Save without digit grouping."
        )
    return list(map(tuple, fitting[0].reshape(len(rows), -1)))


def _number(cell: str, decimal: str, grouping: str) -> float:
    digits = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping}\s'’]\d{{3}})+"
    match = re.fullmatch(
        rf"([-+]?)({digits})?(?:[{decimal}](\d+))?([eE][-+]?\d{{1,2}})?", cell.replace("−", "-")
    )
    if not match or not (match[2] or match[3]):
        return np.nan
    sign, whole, fraction, exponent = match.groups("")
    return float(f"{sign}{''.join(filter(str.isdigit, whole))}.{fraction}{exponent}")
