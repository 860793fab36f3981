"""Which runs a sweep consists of, and how far each has come."""

import itertools
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dqn.atari.games import find_game
from dqn.atari.published import table
from dqn.config import OPTION_FIELDS, RunOptions, read_flags
from dqn.errors import UserError
from dqn.learning.replay import Replay
from dqn.presets import configure
from dqn.runs.evaluations import final_rows, read_evaluations
from dqn.runs.folder import RunFolder
from dqn.runs.plan import describe_setting, plan_run, run_path
from dqn.values import flag, read_count, write_value

GAME_SETS = {
    "paper2013": "nips2013_scores",
    "paper2015": "nature2015_scores",
    "atari57": "human_random_57",
    "atari5": "atari5_weights",
}
FINAL_EPISODES = 30
MOST_RUNS = 10_000


@dataclass(frozen=True)
class Run:
    flags: dict[str, Any]
    """What `dqn train` is given, the game among them."""
    folder: RunFolder
    options: RunOptions
    replay_bytes: int

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def log(self) -> Path:
        return self.options.runs_root / "logs" / f"{self.name}.log"

    def command(self, **changes: Any) -> list[str]:
        flags = self.flags | changes
        words = [sys.executable, "-m", "dqn", "train", flags.pop("game")]
        for name, value in flags.items():
            if isinstance(value, bool):
                words.append(f"--{describe_setting(name, value)}")
            else:
                words.append(
                    f"{flag(name)}={write_value(value.absolute() if isinstance(value, Path) else value)}"
                )
        return words

    def is_finished(self) -> bool:
        """Trained and finally evaluated. A damaged folder is not: its own `dqn train` will say why."""
        try:
            last = plan_run(self.flags).finished_agent()
            rows = read_evaluations(self.folder.evaluations) if last else []
        except UserError:
            return False
        wanted = self.options.final_episodes
        return last is not None and all(
            len(final_rows(rows, last.step, a)) >= wanted for a in ("last", "best")
        )


def list_runs(
    games: Sequence[str], seeds: Sequence[str], vary: Sequence[str], flags: dict[str, Any]
) -> list[Run]:
    """Every combination, all games' first seed before any second. Any impossible one refuses the sweep."""
    axes = {"seed": _read_seeds(seeds)}
    for name, values in map(_read_variation, vary):
        if name in axes or name in flags or name == "game":
            raise UserError(
                f"{flag(name)} is set twice. Give games by --games, seeds by --seeds, others once."
            )
        axes[name] = values
    axes["game"] = _read_games(games)
    combinations = list(itertools.islice(itertools.product(*axes.values()), MOST_RUNS + 1))
    if len(combinations) > MOST_RUNS:
        raise UserError(f"A sweep has at most {MOST_RUNS:,} runs. Split this one.")
    if "run_dir" in flags and len(combinations) > 1:
        raise UserError("--run-dir is one run's folder. Use --runs-root for a sweep of several.")
    shared = read_flags({"final_episodes": FINAL_EPISODES} | flags)
    runs = [_make_run(shared, dict(zip(axes, values, strict=True))) for values in combinations]
    return list({run.folder.path: run for run in runs}.values())


def _make_run(shared: dict[str, Any], varied: dict[str, Any]) -> Run:
    flags = shared | read_flags(varied)
    # Run options don't name a folder, so those that vary go into its tag.
    if tags := [
        describe_setting(key, flags[key]) for key in varied if key in OPTION_FIELDS and key != "name"
    ]:
        flags["name"] = re.sub(r"[^\w.+=-]", "_", "-".join(filter(None, [flags.get("name"), *tags])))
    settings, options = configure(**flags)
    replay_bytes = Replay.bytes_needed(settings, options.steps // settings.envs + 2)
    return Run(flags, RunFolder(run_path(flags)), options, replay_bytes)


def _read_games(words: Sequence[str]) -> list[str]:
    games = []
    for word in _items(words):
        games += list(table(GAME_SETS[word.lower()])) if word.lower() in GAME_SETS else [find_game(word)]
    if not games:
        raise UserError(f"Name some --games, or one of the sets {', '.join(GAME_SETS)}.")
    return games


def _read_seeds(words: Sequence[str]) -> list[Any]:
    seeds: list[int] = []
    for word in _items(words):
        first, _, last = word.partition("-") if re.fullmatch(r"\d+-\d+", word) else (word, "", word)
        span = range(read_count(first, "--seeds"), read_count(last, "--seeds") + 1)
        if not span:
            raise UserError(f"--seeds {word} is an empty range. Put the lower seed first.")
        seeds += span[: MOST_RUNS + 1]
    return seeds or [0]


def _read_variation(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition("=")
    values = _items([listed])
    if not values:
        raise UserError(f"--vary takes a setting and its values, as in target-period=0,10k, not {text!r}.")
    if any(re.fullmatch(r"0\d\d", value) for value in values):
        raise UserError(f"In --vary {text}, commas separate the values. Write 10000 or 10k, not 10,000.")
    return name.strip().lstrip("-").replace("-", "_"), values


def _items(words: Sequence[str]) -> list[str]:
    return [item.strip() for word in words for item in word.split(",") if item.strip()]
