from dataclasses import asdict

from dqn.cli.parsing import Parser
from dqn.config import SETTING_FIELDS
from dqn.presets import PRESETS, configure
from dqn.runs.plan import describe_setting
from dqn.values import flag, write_value


def main(argv: list[str]) -> None:
    Parser("dqn presets", "Show every preset's settings. `dqn train --help` explains each.").read(argv)
    columns = {}
    for name, preset in PRESETS.items():
        print(f"{name:<9} {preset.follows}")
        for game, flags in preset.flags_by_game.items():
            print(f"{'':<9} for {game}: {', '.join(describe_setting(*item) for item in flags.items())}")
        settings, options = configure("pong", name)
        columns[name] = asdict(settings) | asdict(options)
    shown = ["steps", *(name for name in SETTING_FIELDS if name not in ("game", "preset", "seed"))]
    rows = [
        ["", *columns],
        *([flag(name), *(write_value(c[name]) for c in columns.values())] for name in shown),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
