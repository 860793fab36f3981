"""The report's numbers, as rows that both the page and the CSV files are made from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dqn.atari import published
from dqn.study.pooling import Curve, Pool
from dqn.study.reference import References
from dqn.study.results import Result
from dqn.study.statistics import aggregate

Row = dict[str, Any]


def score_rows(pools: Sequence[Pool]) -> Iterator[Row]:
    for pool in pools:
        for score in pool.scores:
            baseline, mean = published.baseline(pool.game, score.protocol.max_frames), score.by_seed.mean()
            several = len(score.by_seed) > 1
            yield {
                "game": pool.game,
                "arm": pool.arm,
                "agent": score.agent,
                "steps": score.step,
                "seeds": len(score.by_seed),
                "diverged": pool.diverged,
                "evaluation": score.purpose,
                "games": score.games,
                "score": mean,
                "worst_seed": score.by_seed.min() if several else None,
                "best_seed": score.by_seed.max() if several else None,
                "human_normalized": baseline.normalize(mean) if baseline else None,
                "random": baseline.random if baseline else None,
                "human": baseline.human if baseline else None,
                "dqn_2013": published.table("nips2013_scores").get(pool.game, {}).get("dqn"),
                "dqn_2015": published.table("nature2015_scores").get(pool.game, {}).get("dqn"),
                "protocol": str(score.protocol),
            }


def aggregate_rows(pools: Sequence[Pool]) -> Iterator[Row]:
    grouped = defaultdict(list)
    for pool in pools:
        for score in pool.scores:
            if baseline := published.baseline(pool.game, score.protocol.max_frames):
                normalized = np.array([baseline.normalize(value) for value in score.by_seed])
                grouped[pool.arm, score.agent].append((pool.game, score, normalized))
    for (arm, agent), members in sorted(grouped.items()):
        scores = [score for _, score, _ in members]
        for name, (value, interval) in aggregate({game: values for game, _, values in members}).items():
            yield {
                "arm": arm,
                "agent": agent,
                "games": len(members),
                "runs": sum(len(score.by_seed) for score in scores),
                "least_steps": min(score.step for score in scores),
                "most_steps": max(score.step for score in scores),
                "evaluation": " and ".join(sorted({score.purpose for score in scores})),
                "statistic": name,
                "percent": value,
                "low": interval[0] if interval else None,
                "high": interval[1] if interval else None,
            }


def curve_rows(pools: Sequence[Pool], references: References) -> Iterator[Row]:
    for pool in pools:
        yield from _points(pool.game, pool.arm, "training_score", len(pool.runs), pool.training_curve)
        yield from _points(pool.game, pool.arm, "held_out_q", len(pool.runs), pool.held_out_curve)
    for game in sorted({pool.game for pool in pools}):
        for source, curve in sorted(references.get(game, {}).items()):
            yield from _points(game, source, "reference", None, curve)


def run_rows(results: Sequence[Result], labels: Sequence[str]) -> Iterator[Row]:
    for result, label in zip(results, labels, strict=True):
        own = {score.agent: score.by_seed.item() for score in Pool("", "", [result], 0).scores}
        yield {
            "folder": str(result.path),
            "arm": label,
            "seed": result.settings.seed,
            "state": result.state,
            "steps": result.step,
            "minutes": None if result.seconds is None else result.seconds / 60,
            "last": own.get("last"),
            "best": own.get("best"),
            "code": ", ".join(sorted(result.code)),
        }


def _points(game: str, arm: str, kind: str, seeds: int | None, curve: Curve) -> Iterator[Row]:
    for step, mean, low, high in zip(*curve, strict=True):
        band = {"min": None, "max": None} if seeds == 1 else {"min": low, "max": high}
        yield {
            "game": game,
            "arm": arm,
            "curve": kind,
            "seeds": seeds,
            "step": int(step),
            "mean": mean,
        } | band
