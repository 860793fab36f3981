import json
from pathlib import Path

import numpy as np
import pytest

import dqn
from dqn import monitor, session
from dqn.runs.checkpoint import Checkpoint
from tests.commands import assert_one_history, read_csv
from tests.worlds import SMALL_ATARI, CoinToss, Corridor, load_tiny, state, train_tiny


def weights(result):
    return Checkpoint.read(result.run_dir / "last.safetensors").weights


def same(first, second):
    return all(np.array_equal(first[name], second[name]) for name in first)


def test_a_seed_gives_the_same_weights_with_evaluation_and_saving_on_or_off(monkeypatch):
    monkeypatch.setattr(monitor.Examiner, "can_afford", lambda *_: True)
    flags = SMALL_ATARI | {"steps": 120, "noisy": True, "prioritized": True, "threads": 0}
    quiet = dqn.train("pong", **flags | {"eval_episodes": 0})
    watched = dqn.train("pong", **flags, name="watched", eval_period=60, save_seconds=0.05)
    other = dqn.train("pong", **flags | {"eval_episodes": 0}, seed=1)
    assert len(read_csv(watched.run_dir / "evaluations.csv")) == 2
    assert same(weights(quiet), weights(watched))
    assert not same(weights(quiet), weights(other))


@pytest.mark.parametrize("preset", dqn.PRESETS)
def test_every_preset_trains_on_atari_and_is_filmed(preset, monkeypatch):
    monkeypatch.setattr(monitor, "HELD_OUT_STATES", 8)
    flags = {"envs": 2, "learning_starts": 12, "batch_size": 4, "eval_episodes": 0, "threads": 1}
    result = dqn.train("space_invaders", preset, steps=20, **flags)
    assert [step for step, _ in assert_one_history(result.run_dir)["train/loss"]] == [20]
    evaluation = dqn.evaluate(result.run_dir, 1, max_frames=24, video="game.mp4")
    assert evaluation.plays[0].length == (8 if preset == "dqn2013" else 6)


def test_what_a_run_leaves(monkeypatch):
    monkeypatch.setattr(session, "HELD_OUT_PERIOD", 100)
    monkeypatch.setattr(session, "MILESTONES", [100, 200, 500])
    result = train_tiny(steps=300, log_period=100, final_episodes=3)
    logged = assert_one_history("run")
    assert [step for step, _ in logged["train/loss"]] == [200, 300]
    for tag in ("train/epsilon", "eval/held_out_q", "speed/steps_per_second"):
        assert [step for step, _ in logged[tag]] == [100, 200, 300]
    assert {"train/q", "eval/score"} <= logged.keys()
    assert [load_tiny(at=at).step for at in ("100", "0.2k", "last", "best")] == [100, 200, 300, 300]
    assert result.agent_path == Path("run/best.safetensors")
    config = json.loads(Path("run/config.json").read_text())
    assert (config["learning_rate"], config["steps"], config["game"]) == (3e-3, 300, "custom:Corridor")
    assert "torch" in config["versions"]
    rows = read_csv("run/evaluations.csv")
    assert [(row["agent"], row["purpose"]) for row in rows[2:]] == [("last", "final")] * 3 + [
        ("best", "final")
    ] * 3
    assert not {row["seed"] for row in rows[:2]} & {row["seed"] for row in rows[2:]}


def test_held_out_q_is_the_mean_of_the_highest_values():
    train_tiny(CoinToss, steps=120)
    # Every fourth step of these one-step games is a first frame.
    (row,) = read_csv("run/held_out.csv")
    assert float(row["mean_max_q"]) == pytest.approx(load_tiny().q_values(state(0)).max(), abs=1e-5)


def test_it_stops_when_the_last_twenty_games_reach_the_score():
    result = train_tiny(steps=5_000, stop_at_score=0.75, epsilon_final=0)
    scores = [float(row["score"]) for row in read_csv("run/episodes.csv")]
    assert 20 <= len(scores) < result.step < 5_000
    assert np.mean(scores[-20:]) >= 0.75


def test_a_worse_agent_never_replaces_the_best(monkeypatch):
    for steps, reward, best_step in ((120, 0.5, 120), (160, -0.5, 120), (200, 0.9, 200)):
        monkeypatch.setattr(Corridor, "REWARDS", [[reward] * 2] * 4)
        train_tiny(steps=steps)
        assert load_tiny(at="best").step == best_step


def test_a_best_score_from_shortened_games_is_measured_again(monkeypatch):
    monkeypatch.setattr(Corridor, "REWARDS", [[-1, -1]] * 4)
    monkeypatch.setattr(Corridor, "NEXT", [[0, 0]] * 4)
    monkeypatch.setattr(monitor, "_LEAST_GAME_STEPS", 1)
    for steps in (40, 80):
        train_tiny(steps=steps, eval_max_frames=1_000)
    assert Checkpoint.read(Path("run/best.safetensors")).record["score"] == -8


def test_evaluation_keeps_within_its_budget():
    settings, options = dqn.presets.configure("pong")
    examiner = monitor.Examiner(None, settings, options)
    examiner.seconds, examiner.latest_seconds = 6, 3
    assert not examiner.can_afford(90)
    assert examiner.can_afford(120)
    assert [examiner.protocol(step).max_frames for step in (1_000, 10**6)] == [6_000, 18_000]


def test_an_unknown_keyword_gets_a_suggestion():
    with pytest.raises(dqn.UserError, match="--learning-rate"):
        dqn.train("pong", learning_rte=1)
