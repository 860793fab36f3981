from dqn.cli.parsing import Parser
from dqn.runs.plan import plan_run


def main(argv: list[str]) -> None:
    parser = Parser(
        "dqn train",
        "Train an agent. The same command again continues the run. Counts may be written as 2.5M or 500k.",
    )
    parser.usage = "dqn train GAME [flags]\n       dqn train --run-dir DIR [flags]"
    parser.add_argument("game", nargs="*", metavar="GAME", help="as in `dqn games`, in any usual spelling")
    parser.add_training_flags(without=["game"])
    flags = parser.read(argv)
    if words := flags.pop("game", None):
        flags["game"] = " ".join(words)
    plan_run(flags)  # Most mistakes show here, without the wait for PyTorch.

    from dqn.training import train

    train(**flags)
