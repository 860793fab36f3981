"""The report's pictures."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from dqn.study.pooling import Curve, Pool
from dqn.study.tables import Row

_STYLE = {
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "savefig.dpi": 110,
}
_REFERENCE_DASHES = ("--", ":", "-.")


@rc_context(_STYLE)  # type: ignore[arg-type]
def plot_game(path: Path, pools: Sequence[Pool], references: dict[str, Curve], arms: Sequence[str]) -> None:
    figure = Figure((10, 3.7 + 0.12 * (len(pools) + len(references))), layout="constrained")
    scores, values = figure.subplots(1, 2, sharex=True)
    lines, labels = [], []
    for pool in pools:
        colour = _colour(arms.index(pool.arm))
        lines.append(_draw(scores, pool.training_curve, colour))
        _draw(values, pool.held_out_curve, colour)
        labels.append(f"{pool.arm}: {len(pool.runs)} seed{'s' * (len(pool.runs) > 1)}")
    reach = max(pool.step for pool in pools)
    for index, (source, curve) in enumerate(sorted(references.items())):
        shown = 1 + (curve.steps < reach).sum()  # Far longer curves would squash ours into a corner.
        dashes = _REFERENCE_DASHES[index % len(_REFERENCE_DASHES)]
        lines.append(_draw(scores, Curve(*(column[:shown] for column in curve)), "0.3", dashes))
        labels.append(f"{source} (reference)")
    for axes, title in ((scores, "training score"), (values, "mean max-Q on held-out states")):
        axes.set(title=f"{pools[0].game}: {title}", xlabel="steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    scores.set_xlim(left=0)
    figure.legend(
        lines,
        [textwrap.fill(text, 70) for text in labels],
        loc="outside lower center",
        ncols=2,
        frameon=False,
    )
    figure.savefig(path)


@rc_context(_STYLE)  # type: ignore[arg-type]
def plot_aggregates(path: Path, rows: Sequence[Row], arms: Sequence[str]) -> None:
    statistics = list(dict.fromkeys(row["statistic"] for row in rows))
    agents = list(dict.fromkeys((row["arm"], row["agent"]) for row in rows))
    figure = Figure((11, 1.3 + 0.4 * len(agents)), layout="constrained")
    panels = dict(zip(statistics, figure.subplots(1, len(statistics), sharey=True), strict=True))
    for row in rows:
        axes, colour = panels[row["statistic"]], _colour(arms.index(row["arm"]))
        height = agents.index((row["arm"], row["agent"]))
        if row["low"] is not None:
            axes.barh(height, row["high"] - row["low"], 0.6, row["low"], color=colour, alpha=0.35)
        axes.plot(row["percent"], height, "o", color=colour)
        axes.use_sticky_edges = False
        axes.set_title(row["statistic"])
    first = panels[statistics[0]]
    first.set_yticks(range(len(agents)), [textwrap.fill(f"{arm}, {agent}", 40) for arm, agent in agents])
    first.set_ylim(len(agents) - 0.5, -0.5)
    figure.supxlabel("human-normalised score (%)", fontsize="medium")
    figure.savefig(path)


def _draw(axes: Axes, curve: Curve, colour: str | tuple, dashes: str = "-") -> Line2D:
    axes.fill_between(curve.steps, curve.low, curve.high, color=colour, alpha=0.18, linewidth=0)
    return axes.plot(curve.steps, curve.mean, dashes, color=colour, marker="." * (len(curve.steps) < 10))[0]


def _colour(index: int) -> tuple:
    return colormaps["tab20"]((2 * index + index // 10) % 20)  # The ten strong colours, then the pale ones.
