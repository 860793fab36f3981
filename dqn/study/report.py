"""Run folders in; a Markdown page, its plots and CSV files of the same numbers out."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dqn.errors import UserError
from dqn.study import tables
from dqn.study.plots import plot_aggregates, plot_game
from dqn.study.pooling import Pool, arm_labels, pool
from dqn.study.reference import read_references
from dqn.study.results import Result, find_runs, read_result
from dqn.study.statistics import RESAMPLES
from dqn.study.tables import Row

_SCORES_KEY = """\
`score` is the mean over seeds of each seed's mean. The `last` agent is the one at `steps`; the `best` one is
the best by periodic evaluation up to there. A `final` evaluation played fresh games. A `periodic` one played
the games that also picked the best agent, so it flatters that agent.

| published | training | evaluation |
|---|---|---|
| dqn 2013 (Mnih et al. 2013) | "10 million frames" | ε 0.05, no sticky actions |
| dqn 2015 (Mnih et al. 2015) | 50M steps | ε 0.05, 30 games, 30 no-ops, 18,000 frames, no sticky actions |
| random, human | | for the row's frame cap: Mnih et al. 2015 at 18,000, Wang et al. 2016 at 108,000 |

Scores with sticky actions can't be compared with the papers'."""

_AGGREGATES_KEY = f"""\
Human-normalised, over the games that have a published human score. `low` to `high` is the 95% interval of a
stratified bootstrap over seeds ({RESAMPLES:,} resamples; Agarwal et al. 2021). There is none if any game has
only one seed. The Atari-5 estimate of the 57-game median needs all five of its games."""


def write_report(paths: Iterable[Path], out: Path, reference: Path | None = None) -> tuple[Path, list[str]]:
    """Returns the page, and the warnings that stand at its top."""
    references = read_references(reference) if reference else {}
    results, warnings = [], []
    for path in find_runs(paths):
        try:
            results.append(read_result(path))
        except UserError as error:
            warnings.append(f"{path} is damaged and left out: {error}")
    if not results:
        raise UserError("No run could be read. " + " ".join(warnings[:3]))
    pools, repeats = pool(results)
    warnings += _warnings(results, pools, repeats)
    sheets = {
        "scores": list(tables.score_rows(pools)),
        "aggregates": list(tables.aggregate_rows(pools)),
        "curves": list(tables.curve_rows(pools, references)),
        "runs": list(tables.run_rows(results, arm_labels(results))),
    }
    arms, games = sorted({each.arm for each in pools}), sorted({each.game for each in pools})
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, rows in sheets.items():
            _write_csv(out / f"{name}.csv", rows)
        for game in games:
            own = [each for each in pools if each.game == game]
            plot_game(out / _picture(game), own, references.get(game, {}), arms)
        if sheets["aggregates"]:
            plot_aggregates(out / "aggregates.png", sheets["aggregates"], arms)
        (out / "report.md").write_text(_page(sheets, games, warnings), "utf-8")
    except OSError as error:
        raise UserError(
            f"Can't write the report to {out}: {error.strerror}. Choose another --out."
        ) from error
    return out / "report.md", warnings


def _warnings(results: Sequence[Result], pools: Sequence[Pool], repeats: Sequence[Result]) -> list[str]:
    warnings = [
        f"{run.path} diverged by step {run.step:,}, and is not pooled."
        for run in results
        if run.state == "diverged"
    ]
    warnings += [f"{run.path} repeats another run's settings and seed, and is not pooled." for run in repeats]
    warnings += [
        f"{each.game}, {each.arm}: there is no evaluation at a step that all its seeds share, so no score."
        for each in pools
        if not each.scores
    ]
    if len(versions := sorted(set().union(*(run.code for run in results)))) > 1:
        warnings.append(
            f"Mixed code versions: {', '.join(versions)}. The table of runs says which used which."
        )
    return warnings


def _page(sheets: dict[str, list[Row]], games: Sequence[str], warnings: Sequence[str]) -> str:
    parts = ["# DQN report"]
    if warnings:
        parts += ["## Warnings", "\n".join(f"- {_escape(warning)}" for warning in warnings)]
    parts += ["## Scores", _table(sheets["scores"]), _SCORES_KEY]
    for game in dict.fromkeys(row["game"] for row in sheets["scores"] if row["human"] is None):
        parts.append(f"{_escape(game)} has no published random and human scores for this frame cap.")
    if sheets["aggregates"]:
        parts += [
            "## Over all games",
            _AGGREGATES_KEY,
            _table(sheets["aggregates"]),
            "![aggregates](aggregates.png)",
        ]
    parts += ["## Learning curves", "The mean over seeds, in a band from the worst seed to the best."]
    parts += [f"![{_escape(game)}]({_picture(game)})" for game in games]
    parts += ["## Runs", _table(sheets["runs"])]
    parts.append("The same numbers: " + ", ".join(f"[{name}.csv]({name}.csv)" for name in sheets) + ".")
    return "\n\n".join(parts) + "\n"


def _table(rows: Sequence[Row]) -> str:
    if not rows:
        return "None yet."
    lines = [[name.replace("_", " ") for name in rows[0]], ["---"] * len(rows[0])]
    lines += [[_cell(value) for value in row.values()] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _escape(value)
    return "–" if value is None else f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"


def _escape(text: str) -> str:
    # An underscore between letters or digits is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _write_csv(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerows([list(row) for row in rows[:1]])
        writer.writerows([_spreadsheet_cell(value) for value in row.values()] for row in rows)


def _spreadsheet_cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # Or a spreadsheet would run it as a formula.
    return f"{value:.10g}" if isinstance(value, float) else value


def _picture(game: str) -> str:
    return f"curves-{re.sub(r'[^A-Za-z0-9_-]', '_', game)}.png"
