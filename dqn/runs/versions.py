"""The format version of agents, resume states and run folders, and how older ones are brought up to it."""

from pathlib import Path
from typing import Any

from dqn.errors import UserError

FORMAT_VERSION = 2

# For each version that can be read: the settings that it lacks, at the values that its runs had in effect.
_MISSING_SETTINGS: dict[str, dict[str, Any]] = {"1": {"average_steps": 0, "n_step_until": 0}, "2": {}}
LATER_OPTIONS: dict[str, Any] = {"cpu_graph": True}
"""Run options that older folders lack. They change no result, so they need no new version."""


class UnknownVersion(UserError):
    """The file may well be whole, but this release can't read it."""


def missing_settings(version: object, path: Path) -> dict[str, Any]:
    """What to add to the settings stored at `path`. A version that this release can't read is refused."""
    if str(version) not in _MISSING_SETTINGS:
        raise UnknownVersion(
            f"{path} has format version {version}, not {FORMAT_VERSION}. Upgrade dqn to open it."
        )
    return _MISSING_SETTINGS[str(version)]
