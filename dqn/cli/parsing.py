"""Command lines made from the settings' dataclasses, with mistakes reported in a line."""

import argparse
import re
from collections.abc import Iterable, Sequence
from dataclasses import Field
from typing import Any, NoReturn

from dqn.config import OPTION_FIELDS, SETTING_FIELDS
from dqn.errors import UserError
from dqn.values import flag, suggest, value_type, write_value

_PLACEHOLDERS = {"int": "N", "float": "X", "Path": "PATH"}


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str, **more: Any) -> None:
        super().__init__(
            prog, description=description, allow_abbrev=False, argument_default=argparse.SUPPRESS, **more
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # So that -1e-3 and -5k are values.

    def read(self, argv: Sequence[str]) -> dict[str, Any]:
        """The flags that were typed, and those with a default, by name with underscores."""
        dashed = [re.sub(r"^--[\w-]+", lambda name: name[0].replace("_", "-"), word) for word in argv]
        typed, unknown = self.parse_known_args(dashed)
        for word in unknown:
            self.error(f"{word!r} is not expected.{suggest(word, self._option_string_actions)}")
        return vars(typed)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message.removesuffix('.')}. See `{self.prog} --help`.".replace("?.", "?"))

    def add_fields(self, title: str, fields: Iterable[Field], show_defaults: bool = True) -> None:
        """Each field becomes a flag. Values stay text, for `dqn.values.read_value`."""
        group = self.add_argument_group(title)
        for field in fields:
            kind, help = value_type(field), field.metadata["help"].replace("%", "%%")
            if show_defaults and field.default not in (None, ""):
                help += f" (default: {write_value(field.default)})"
            if kind is bool:
                group.add_argument(flag(field.name), action=argparse.BooleanOptionalAction, help=help)
            else:
                placeholder = "|".join(field.metadata["choices"]) or _PLACEHOLDERS.get(kind.__name__, "TEXT")
                group.add_argument(flag(field.name), metavar=placeholder, help=help)

    def add_training_flags(self, without: Iterable[str]) -> None:
        for title, fields in (
            ("run options, which may change at any resume (a preset may set other defaults)", OPTION_FIELDS),
            (
                "learning settings, which name the run (defaults are dqn2015's; see `dqn presets`)",
                SETTING_FIELDS,
            ),
        ):
            self.add_fields(title, (field for name, field in fields.items() if name not in without))
