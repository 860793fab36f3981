"""From what was typed, and what the folder already holds, to the run that is meant. Nothing is written."""

import re
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dqn.atari.games import find_game
from dqn.config import FIELDS, RunOptions, Settings, read_flags, split_flags
from dqn.errors import UserError
from dqn.presets import configure, preset_flags
from dqn.runs.checkpoint import Checkpoint
from dqn.runs.folder import RunConfig, RunFolder
from dqn.values import CUSTOM, flag, write_value

# These describe one machine or one command line, so a run that is moved doesn't take them along.
_NOT_INHERITED = ("device", "threads", "cuda_graph", "cpu_graph", "run_dir", "runs_root")
_LONGEST_CHANGES = 120  # File systems allow a name 255 bytes.


@dataclass(frozen=True)
class Plan:
    settings: Settings
    options: RunOptions
    folder: RunFolder
    stored: RunConfig | None

    def is_done(self, step: int, score: float | None) -> bool:
        """`score` is the mean of a full window of training games, if there is one yet."""
        goal = self.options.stop_at_score
        return step >= self.options.steps or (goal is not None and score is not None and score >= goal)

    def finished_agent(self) -> Checkpoint | None:
        """The last agent, if the run has nothing left to train and has had its closing evaluation."""
        if not self.folder.last.exists():
            return None
        last = Checkpoint.read(self.folder.last)
        done = last.record.get("finished") and self.is_done(last.step, last.record["training_score"])
        return last if done else None


def plan_run(typed: dict[str, Any]) -> Plan:
    """`typed` holds only the flags that the user gave, the game among them, by name with underscores."""
    settings, options = split_flags(read_flags(typed))
    if "game" in settings and not settings["game"].startswith(CUSTOM):
        settings["game"] = find_game(settings["game"])
    folder = RunFolder(run_path(settings | options))
    stored = folder.read_config()
    if stored is None:
        if "game" not in settings:
            raise UserError(f"There is no run in {folder.path} to continue. Name a game to start one there.")
        return Plan(*configure(**settings, **options), folder, None)
    _refuse_differences(settings, stored.settings, folder)
    if options.setdefault("name", stored.options.name) != stored.options.name and "run_dir" in options:
        raise UserError(f"{folder.path} already holds a run. To start afresh under a --name, drop --run-dir.")
    if "game" in settings:  # A whole command means what it says, whatever earlier ones said.
        defaults = split_flags(preset_flags(stored.settings.preset))[1]
    else:
        defaults = {
            name: value for name, value in asdict(stored.options).items() if name not in _NOT_INHERITED
        }
        if "steps" in options and _stopped_by_score(Plan(stored.settings, stored.options, folder, stored)):
            del defaults["stop_at_score"]
    return Plan(stored.settings, RunOptions(**defaults | options), folder, stored)


def run_path(flags: dict[str, Any]) -> Path:
    if flags.get("run_dir"):
        return flags["run_dir"]
    if "game" not in flags:
        raise UserError("Name a game, as in `dqn train pong`, or a run's folder with --run-dir.")
    settings, options = split_flags(flags)
    checked = RunOptions(**options)
    return checked.runs_root / _folder_name(settings, checked.name)


def _folder_name(settings: dict[str, Any], name: str) -> str:
    """`<game>-<preset>[-<each changed setting>][-<name>]-seed<N>`, from the typed settings."""
    game, preset = settings["game"], settings.get("preset", Settings.preset)
    changes = "-".join(describe_setting(*change) for change in changed_settings(settings).items())
    if len(changes) > _LONGEST_CHANGES:
        changes = f"{changes[:_LONGEST_CHANGES]}+{zlib.crc32(changes.encode()):08x}"
    parts = (game, preset, changes, name, f"seed{settings.get('seed', Settings.seed)}")
    return re.sub(r"[^\w.+=-]", "_", "-".join(filter(None, parts)).replace(CUSTOM, ""))


def changed_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that differ from the preset's, in the order of the flags; never the game or the seed."""
    usual = asdict(Settings()) | preset_flags(settings.get("preset", Settings.preset), settings["game"])
    return {
        name: settings[name]
        for name in FIELDS
        if name in settings and name not in ("game", "preset", "seed") and settings[name] != usual[name]
    }


def describe_setting(name: str, value: Any) -> str:
    """`double`, `no-dueling` or `target-period=10k`."""
    word = flag(name).removeprefix("--")
    if isinstance(value, bool):
        return word if value else f"no-{word}"
    return f"{word}={write_value(value)}"


def _refuse_differences(typed: dict[str, Any], stored: Settings, folder: RunFolder) -> None:
    differences = [
        f"{flag(name)} is {write_value(getattr(stored, name))} there, not {write_value(value)}"
        for name, value in typed.items()
        if value != getattr(stored, name)
    ]
    if differences:
        raise UserError(
            f"The run in {folder.path} has other settings: {'; '.join(differences)}.\n"
            "Leave those flags out to continue it, or start afresh with --name or another --run-dir."
        )


def _stopped_by_score(plan: Plan) -> bool:
    last = plan.finished_agent()
    return last is not None and plan.is_done(0, last.record["training_score"])
