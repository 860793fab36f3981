"""The `dqn` command. Each subcommand is a module here, imported only when used so that help is instant."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from dqn.errors import Interrupted, RunError, UserError

COMMANDS = {
    "train": "train an agent on one game, or continue its run",
    "evaluate": "score a checkpoint or a run, and film it",
    "sweep": "train many games and seeds, here or on Slurm",
    "report": "turn run folders into tables and plots",
    "games": "list the playable games",
    "presets": "show the settings of each preset",
    "classic": "bandits, tabular methods, policy gradient and LinUCB",
}


def main(argv: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A Windows pipe has no ε.
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = _parser().parse_args(arguments[:1] or ["--help"]).command
    try:
        importlib.import_module(f"dqn.cli.{command}").main(arguments[1:])
    except (UserError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError) else 1)
    except KeyboardInterrupt as stop:
        sys.exit(128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT))
    except BrokenPipeError:  # As in `dqn presets | head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dqn",
        description="Deep Q-Networks on Atari.",
        epilog="First run: dqn train pong --preset fast --stop-at-score 18",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
