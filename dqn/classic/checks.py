"""Checks of arguments, each of which names the argument that is wrong."""

import math

import numpy as np

from dqn.errors import UserError


def check_at_least(least: float, **settings: float) -> None:
    for name, value in settings.items():
        if not least <= value < math.inf:
            raise UserError(f"{name} must be a number of at least {least}, not {value}")


def check_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < math.inf:
            raise UserError(f"{name} must be a number above 0, not {value}")


def check_fraction(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value <= 1:
            raise UserError(f"{name} must be from 0 to 1, not {value}")


def check_probabilities(name: str, rows: np.ndarray, shape: tuple[int, ...]) -> None:
    if rows.shape != shape:
        raise UserError(f"{name} must have shape {shape}, not {rows.shape}")
    valid = (rows >= 0).all(axis=-1) & (np.abs(rows.sum(axis=-1) - 1) < 1e-6)
    if not valid.all():
        index = np.argwhere(~valid)[0].tolist()
        row = rows[tuple(index)]
        raise UserError(
            f"{name}{index or ''} must be probabilities, none negative and summing to 1, "
            f"but its least is {row.min():g} and its sum {row.sum():g}"
        )
