"""Which games exist, and the many ways to spell each."""

import re

from ale_py import roms

from dqn.errors import UserError
from dqn.values import suggest

# ALE ships these ROMs, but has no one-player mode for them: loading one ends the process.
UNPLAYABLE = ("combat", "joust", "maze_craze", "warlords")

_TITLES = {"montezumasrevenge": "montezuma_revenge", "upanddown": "up_n_down", "jamesbond007": "jamesbond"}


def playable_games() -> list[str]:
    return sorted(set(roms.get_all_rom_ids()) - set(UNPLAYABLE))


def find_game(spelling: str) -> str:
    """The ROM id for `ms_pacman`, `Ms. Pac-Man`, `ALE/MsPacman-v5`, `MsPacmanNoFrameskip-v4` and the like."""
    title = re.sub(r"^(ale_py:)?(ale/)?|(noframeskip|deterministic)?-v\d$", "", spelling.strip().lower())
    games = {_letters(game): game for game in roms.get_all_rom_ids()} | _TITLES
    game = games.get(_letters(title))
    if game in UNPLAYABLE:
        raise UserError(f"ALE cannot play {game} with one player. `dqn games` lists the playable games.")
    if game is None:
        advice = suggest(title, playable_games())
        raise UserError(f"There is no game {spelling!r}.{advice} `dqn games` lists them all.")
    return game


def _letters(title: str) -> str:
    return re.sub(r"[\W_]", "", title)
