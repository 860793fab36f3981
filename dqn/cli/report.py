import sys
from pathlib import Path

from dqn.cli.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(
        "dqn report", "Turn run folders, finished or not, into a Markdown page, plots and CSV files."
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="RUNS", help="run folders, or folders of them")
    parser.add_argument("--out", type=Path, default=Path("report"), metavar="DIR", help="(default: report)")
    parser.add_argument(
        "--reference",
        type=Path,
        metavar="FILE",
        help="published curves to overlay: a CSV file with the columns game, source, frames, mean, min, max",
    )
    flags = parser.read(argv)

    from dqn.study.report import write_report

    page, warnings = write_report(**flags)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"The report: {page}")
