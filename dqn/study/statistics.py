"""Summaries over games, as Agarwal et al. (2021) recommend them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import trim_mean

from dqn.atari.published import table

RESAMPLES = 2_000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None


def aggregate(scores: Mapping[str, np.ndarray]) -> dict[str, Estimate]:
    """From each game's human-normalised scores, in percent, one for each seed.

    The 95% intervals come from a stratified bootstrap: seeds are drawn anew within each game, and games are
    not. A game with one seed would add no spread and make them too narrow, so then there are none.
    """
    games, by_game = list(scores), list(scores.values())
    values = _summaries(games, [seeds[None] for seeds in by_game])
    if min(map(len, by_game)) < 2:
        return {name: Estimate(value.item(), None) for name, value in values.items()}
    rng = np.random.default_rng(0)
    resampled = _summaries(games, [rng.choice(seeds, (RESAMPLES, len(seeds))) for seeds in by_game])
    return {
        name: Estimate(value.item(), tuple(np.percentile(resampled[name], [2.5, 97.5]).tolist()))
        for name, value in values.items()
    }


def _summaries(games: list[str], samples: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """`samples`: for each game, [resamples, seeds]."""
    means = np.stack([sample.mean(1) for sample in samples], axis=1)
    summaries = {
        "median": np.median(means, axis=1),
        "mean": means.mean(1),
        "interquartile mean": trim_mean(np.concatenate(samples, axis=1), 0.25, axis=1),
    }
    weights = table("atari5_weights")
    if weights.keys() <= set(games):
        logs = np.log10(1 + means.clip(min=0))
        exponent = sum(row["weight"] * logs[:, games.index(game)] for game, row in weights.items())
        summaries["Atari-5 estimate"] = 10 ** np.asarray(exponent) - 1
    return summaries
