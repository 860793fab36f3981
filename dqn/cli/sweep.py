from typing import Any

from dqn.cli.parsing import Parser
from dqn.errors import UserError
from dqn.values import read_count


def main(argv: list[str]) -> None:
    split = argv.index("--") if "--" in argv else len(argv)
    flags, sbatch_options = _parser().read(argv[:split]), argv[split + 1 :]
    on_slurm, dry_run = flags.pop("slurm", False), flags.pop("dry_run", False)
    jobs = read_count(flags.pop("jobs"), "--jobs") if "jobs" in flags else None
    if jobs is not None and jobs < 1:
        raise UserError("--jobs must be at least 1.")
    if sbatch_options and not on_slurm:
        raise UserError("What follows -- goes to sbatch, so it needs --slurm.")

    from dqn.study import launch
    from dqn.study.sweep import list_runs

    runs = list_runs(flags.pop("games"), flags.pop("seeds", []), flags.pop("vary", []), flags)
    if dry_run:
        launch.show_plan(runs, on_slurm, jobs)
    elif on_slurm:
        launch.sweep_on_slurm(runs, jobs, sbatch_options)
    else:
        launch.sweep_here(runs, jobs)


def _parser() -> Parser:
    parser = Parser(
        "dqn sweep",
        "Train games × seeds × varied settings, and score each run's last and best agent on 30 fresh games "
        "(--final-episodes). The same command again continues what is unfinished.",
    )
    parser.usage = "dqn sweep --games GAME... [flags] [--slurm [-- SBATCH_OPTIONS]]"
    many: dict[str, Any] = {"nargs": "+", "action": "extend"}
    games_help = "games, or the sets paper2013, paper2015, atari57, atari5"
    parser.add_argument("--games", required=True, metavar="GAME", help=games_help, **many)
    parser.add_argument("--seeds", "--seed", metavar="N", help="such as 0 1 2, or 0-4 (default: 0)", **many)
    parser.add_argument(
        "--vary", metavar="SETTING=A,B", help="a run for each value, as in target-period=0,10k", **many
    )
    parser.add_argument(
        "--jobs", metavar="N", help="runs at once (default: what cores, memory and GPUs allow)"
    )
    parser.add_argument(
        "--slurm", action="store_true", help="submit a job array; sbatch gets what follows --"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="list the runs with their memory, and start none"
    )
    parser.add_training_flags(without=["game", "seed"])
    return parser
