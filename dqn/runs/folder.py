"""Where everything lies in a run's folder, and reading what it says about the run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dqn.config import OPTION_FIELDS, SETTING_FIELDS, RunOptions, Settings
from dqn.errors import UserError
from dqn.runs.files import PARTIAL, write_whole
from dqn.runs.versions import FORMAT_VERSION, LATER_OPTIONS, UnknownVersion, missing_settings
from dqn.values import read_count, write_value

FORMAT = "dqn-run"

_LOCK_PATIENCE = 1.0  # Seconds. Someone who only asks whether the run is live holds the lock for an instant.


@dataclass(frozen=True)
class RunConfig:
    """What config.json holds."""

    settings: Settings
    options: RunOptions
    starts: list[dict[str, Any]]
    """For each time that the run was started or resumed: its step, versions, commit, device and precision."""


@dataclass(frozen=True)
class Status:
    """What status.json holds. A killed run still says `running`: `RunFolder.is_live` tells."""

    state: str  # running, finished, interrupted, diverged or failed
    step: int
    score: float | None  # the mean of the last training games
    steps_per_second: float
    seconds: float  # of training, over all starts


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.status = path / "status.json"
        self.episodes = path / "episodes.csv"
        self.evaluations = path / "evaluations.csv"
        self.held_out = path / "held_out.csv"
        self.last = path / "last.safetensors"
        self.best = path / "best.safetensors"
        self.agents = path / "agents"
        self.state = path / "state" / "state.zst"
        self._lock = path / ".lock"

    def milestone(self, step: int) -> Path:
        return self.agents / f"{write_value(step)}.safetensors"

    def agent_at(self, at: str) -> Path:
        """The agent's file for `best`, `last` or a step count."""
        at = at.strip().lower()
        if at == "best" and not self.best.exists():
            at = "last"  # The run was never evaluated.
        named = {"best": self.best, "last": self.last}
        path = named.get(at) or self.milestone(read_count(at, "--at, unless it is best or last,"))
        if not path.exists():
            steps = sorted((file.stem for file in self.agents.glob("*.safetensors")), key=read_count)
            kept = [name for name, file in named.items() if file.exists()] + steps
            raise UserError(f"{self.path} has no agent at {at}. It has: {', '.join(kept) or 'none'}.")
        return path

    def read_config(self) -> RunConfig | None:
        """None if there is no run here yet. A folder that holds something else is refused."""
        try:
            names = {entry.name for entry in self.path.iterdir()} if self.path.exists() else set()
            if names <= {self._lock.name, self.config.name + PARTIAL}:
                return None
            stored = json.loads(self.config.read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']}")
            stored = LATER_OPTIONS | missing_settings(stored["format_version"], self.path) | stored
            return RunConfig(
                Settings(**{name: stored[name] for name in SETTING_FIELDS}),
                RunOptions(**{name: stored[name] for name in OPTION_FIELDS}),
                stored["starts"],
            )
        except UnknownVersion:
            raise
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise UserError(
                f"{self.path} holds something other than a dqn run, or its config.json is damaged ({error}). "
                "Nothing was changed. Start afresh with --name, or with another --run-dir."
            ) from error

    def write_config(self, config: RunConfig) -> None:
        latest = config.starts[-1]
        stored = (
            {"format": FORMAT, "format_version": FORMAT_VERSION}
            | asdict(config.settings)
            | asdict(config.options)
            | {"versions": latest["versions"], "commit": latest["commit"], "starts": config.starts}
        )
        write_whole(self.config, json.dumps(stored, indent=2, default=str).encode() + b"\n")

    def read_status(self) -> Status | None:
        """None if there is none to read; it is only a report, which a power cut may leave empty."""
        try:
            return Status(**json.loads(self.status.read_bytes()))
        except OSError, ValueError, TypeError:
            return None

    def write_status(self, status: Status) -> None:
        write_whole(self.status, json.dumps(asdict(status)).encode(), durable=status.state != "running")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder, and keep other processes out of it. The system frees the lock of one that dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._lock).acquire(timeout=_LOCK_PATIENCE)
        except Timeout:
            raise self.busy() from None
        except OSError as error:
            raise UserError(
                f"Can't write to {self.path}: {error.strerror}. Choose another --runs-root."
            ) from error
        with lock:
            yield

    def is_live(self) -> bool:
        """Whether a process is training this run now."""
        if not self._lock.exists():
            return False
        try:
            with FileLock(self._lock, timeout=0.2):
                return False
        except Timeout:
            return True
        except OSError:  # A folder that we can't write to.
            return False

    def busy(self) -> UserError:
        return UserError(
            f"Another process is training {self.path}. Stop it first, or start afresh with --name."
        )
