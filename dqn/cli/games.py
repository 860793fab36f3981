import sys

from rich.columns import Columns
from rich.console import Console

from dqn.atari.games import playable_games
from dqn.cli.parsing import Parser


def main(argv: list[str]) -> None:
    Parser("dqn games", "List the playable games; into a pipe, one on each line.").read(argv)
    if sys.stdout.isatty():
        Console().print(Columns(playable_games(), column_first=True))
    else:
        print("\n".join(playable_games()))
