"""`dqn classic`: run one comparison of the methods that came before DQN."""

import os
from dataclasses import fields
from pathlib import Path

import rich

from dqn.classic.comparisons.bandits import Bandits
from dqn.classic.comparisons.base import Comparison
from dqn.classic.comparisons.cliff import Cliff
from dqn.classic.comparisons.gridworld import Gridworld
from dqn.classic.comparisons.linucb import Clicks
from dqn.classic.comparisons.policy_gradient import PolicyGradient
from dqn.cli.parsing import Parser
from dqn.errors import UserError
from dqn.values import read_value

COMPARISONS: dict[str, type[Comparison]] = {
    "bandits": Bandits,
    "gridworld": Gridworld,
    "cliff": Cliff,
    "policy-gradient": PolicyGradient,
    "linucb": Clicks,
}


def main(argv: list[str]) -> None:
    comparison = _read(argv or ["--help"])
    out = comparison.out or Path(f"classic-{argv[0]}.png")
    _check_plot_path(out)
    try:
        table, figure = comparison.run()
    except MemoryError as error:
        raise UserError(f"these sizes do not fit in memory; choose smaller ones ({error})") from error
    rich.print(table)
    try:
        figure.savefig(out)
    except OSError as error:
        raise UserError(f"cannot write {out}: {error.strerror}; choose another --out") from error
    print(f"Plot saved to {out}")


def _read(argv: list[str]) -> Comparison:
    parser = Parser("dqn classic", "Compare the methods that came before DQN: print a table and save a plot.")
    commands = parser.add_subparsers(dest="name", required=True, metavar="COMPARISON")
    for name, kind in COMPARISONS.items():
        commands.add_parser(name, help=kind.__doc__, description=kind.__doc__).add_fields(
            "settings", fields(kind)
        )
    typed = parser.read(argv)
    kind = COMPARISONS[typed["name"]]
    return kind(
        **{each.name: read_value(each, typed[each.name]) for each in fields(kind) if each.name in typed}
    )


def _check_plot_path(out: Path) -> None:
    if out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UserError(f"--out must end in .png, .svg or .pdf, not {out}")
    if not os.access(out.parent, os.W_OK):
        raise UserError(f"cannot write {out}: its folder is missing or read-only; choose another --out")
