import json
from typing import TYPE_CHECKING

from dqn.atari import published
from dqn.cli.parsing import Parser
from dqn.values import read_count

if TYPE_CHECKING:
    from dqn.evaluation import Evaluation


def main(argv: list[str]) -> None:
    parser = Parser("dqn evaluate", "Score an agent under its preset's protocol, in fp32.")
    parser.add_argument("path", help="a checkpoint file, or a run's folder")
    parser.add_argument(
        "--at", default=None, help="a run's agent: best (the default), last, or a step such as 1M"
    )
    parser.add_argument("--episodes", default="30", metavar="N", help="games to play (default: 30)")
    parser.add_argument("--seed", metavar="N", help="seeds the games and the random actions (default: 0)")
    parser.add_argument("--epsilon", metavar="X", help="chance of a random action (default: the preset's)")
    parser.add_argument(
        "--max-frames", metavar="N", help="frames at which a game ends (default: the preset's)"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N (default: auto)")
    parser.add_argument("--video", metavar="FILE", help="film the first game, to a .webm or .mp4 file")
    parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
    flags = parser.read(argv)
    episodes, as_json = read_count(flags.pop("episodes"), "--episodes"), flags.pop("json", False)

    from dqn.agent import load
    from dqn.evaluation import evaluate

    agent = load(flags.pop("path"), flags.pop("at"), flags.pop("device"))
    evaluation = evaluate(agent, episodes, **flags)
    print(json.dumps(evaluation.to_dict()) if as_json else describe(evaluation, flags.get("video")))


def describe(evaluation: Evaluation, video: str | None) -> str:
    game, protocol, scores = evaluation.game, evaluation.protocol, evaluation.scores
    lines = [
        ("agent", f"{game}, after {evaluation.step:,} steps"),
        ("protocol", str(protocol)),
        ("games", f"{len(scores)}, scoring from {min(scores):,g} to {max(scores):,g}"),
        ("mean score", f"{evaluation.mean:,.1f}"),
    ]
    if evaluation.interval:
        lines.append(("spread", f"{evaluation.std:,.1f} (standard deviation)"))
        lines.append(("95% interval", "{:,.1f} to {:,.1f}".format(*evaluation.interval)))
    if baseline := published.baseline(game, protocol.max_frames):
        scale = f"random {baseline.random:,g}, human {baseline.human:,g}; {baseline.source}"
        lines.append(("human-normalised", f"{evaluation.human_normalized:,.0f}% ({scale})"))
    else:
        lines.append(("human-normalised", "no human score is published for this game and frame cap"))
    lines += [
        ("published DQN", f"{score:,g} ({source})")
        for score, source in published.paper_scores(game, protocol)
    ]
    if evaluation.cut_off:
        lines.append(
            (
                "cut off",
                f"{evaluation.cut_off} of the games reached the cap of {protocol.max_frames:,} frames",
            )
        )
    if video:
        lines.append(("video", video))
    return "\n".join(f"{label:<17} {text}" for label, text in lines)
