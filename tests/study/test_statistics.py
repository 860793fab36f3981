import numpy as np
import pytest
from scipy import stats

from dqn.study.statistics import aggregate


def test_summaries_worked_out_on_paper():
    result = aggregate(
        {"a": np.array([0, 20]), "b": np.array([30, 50]), "c": np.array([10, 90]), "d": np.array([60, 900])}
    )
    values = {name: estimate.value for name, estimate in result.items()}
    assert values == {"median": 45, "mean": 145, "interquartile mean": 40}


def test_the_interval_matches_scipys_bootstrap_within_games():
    games = np.random.default_rng(0).normal([[0], [100], [1000]], 10, (3, 8))
    theirs = stats.bootstrap(
        games, lambda *seeds, axis: np.mean(np.mean(seeds, axis), 0), method="percentile", rng=1
    )
    assert aggregate(dict(zip("abc", games, strict=True)))["mean"].interval == pytest.approx(
        theirs.confidence_interval, abs=0.4
    )


def test_one_seed_gets_no_interval():
    assert aggregate({"a": np.array([1.0]), "b": np.array([2.0, 3])})["mean"].interval is None


def test_the_atari_5_estimate():
    scores = {
        "battle_zone": 99,
        "double_dunk": -50,
        "name_this_game": 9,
        "phoenix": 999,
        "qbert": 0,
        "pong": 7,
    }
    estimate = aggregate({game: np.array([score]) for game, score in scores.items()})["Atari-5 estimate"]
    assert estimate.value == pytest.approx(10 ** (2 * 0.381975 + 0.310804 + 3 * 0.124126) - 1)
