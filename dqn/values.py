"""Declaring a setting, and reading its value as people write it."""

import dataclasses
import difflib
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

from dqn.errors import UserError

CUSTOM = "custom:"
"""Starts the stored name of a game, network or loss that the user gave as Python code."""

_COUNT = re.compile(r"([+-]?(?:\d{1,3}(?:[, ]\d{3})+|\d+(?:_\d+)*)(?:\.\d+)?(?:e\+?\d{1,2})?) ?([kmb]?)")
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}
_SWITCHES = {"true": True, "yes": True, "on": True, "1": True} | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def setting(
    default: Any, help: str, *, low: float = 0, high: float = 10**12, choices: Iterable[str] = ()
) -> Any:
    """A dataclass field that is also a flag. `low` and `high` bound a number, inclusively."""
    metadata = {"help": help, "low": low, "high": high, "choices": tuple(choices)}
    return dataclasses.field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def value_type(field: dataclasses.Field) -> Any:
    """The field's type, with any `| None` taken off."""
    return (get_args(field.type) or (field.type,))[0]


def read_value(field: dataclasses.Field, value: Any, name: str = "") -> Any:
    """`value`, given as text or as a Python value, in the field's type and within its bounds."""
    if type(None) in get_args(field.type) and str(value).lower() == "none":
        return None
    kind, name, rules = value_type(field), name or flag(field.name), field.metadata
    text = str(value).strip()
    if kind is Path:
        return Path(value).expanduser()
    if kind is bool:
        return _SWITCHES[_choose(name, text, _SWITCHES)]
    if kind is str:
        is_free = not rules["choices"] or text.startswith(CUSTOM)
        return text if is_free else _choose(name, text, rules["choices"])
    number = read_count(text, name) if kind is int else _read_number(text, name)
    if not rules["low"] <= number <= rules["high"]:
        raise UserError(f"{name} must lie between {rules['low']:,} and {rules['high']:,}, not {text}.")
    return number


def read_count(text: str, name: str = "a count") -> int:
    """A whole number written as 2500000, 2_500_000, 2,500,000, 2.5e6, 2.5M or 500k."""
    if match := _COUNT.fullmatch(text.strip().lower()):
        digits, suffix = match.groups()
        if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits) and not suffix:
            whole = digits.replace(".", "")
            raise UserError(f"{name} {text} is ambiguous: write {whole} if the dot marks thousands.")
        number = Decimal(re.sub("[, _]", "", digits)) * _MULTIPLIERS[suffix]
        if number == int(number):
            return int(number)
    raise UserError(f"{name} takes a whole number such as 2500000, 2.5M or 500k, not {text!r}.")


def write_value(value: Any) -> str:
    """The shortest exact spelling that `read_value` reads back."""
    if type(value) is int:
        for suffix, size in (("M", 10**6), ("k", 10**3)):
            if value >= size and value % (size // 10) == 0:
                return f"{Decimal(value) / size}{suffix}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else str(value)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence with the known words closest to `word`, or nothing."""
    close = difflib.get_close_matches(word, list(known))
    return f" Did you mean {' or '.join(close)}?" if close else ""


def _read_number(text: str, name: str) -> float:
    try:
        number = float(text.replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{name} takes a number such as 0.25 or 2.5e-4, not {text!r}.")
    return number


def _choose(name: str, text: str, choices: Iterable[str]) -> str:
    if text.lower() not in choices:
        raise UserError(f"{name} is one of {', '.join(choices)}, not {text!r}.")
    return text.lower()
