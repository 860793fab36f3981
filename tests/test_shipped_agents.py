"""The agents in checkpoints/."""

import pytest

import dqn
from dqn.atari.published import table
from dqn.presets import configure
from tests.commands import ROOT

CHECKPOINTS = ROOT / "checkpoints"
each_game = pytest.mark.parametrize("game", table("nips2013_scores"))


@each_game
def test_it_plays_far_above_random(game):
    agent = dqn.load(CHECKPOINTS / f"{game}.safetensors")
    trained, random = (dqn.evaluate(agent, 3, epsilon=each, max_frames=4_000).mean for each in (None, 1))
    assert trained - random > max(10, abs(random) / 2)


@each_game
def test_it_was_made_by_the_fast_preset_as_it_stands(game):
    agent = dqn.load(CHECKPOINTS / f"{game}.safetensors")
    assert agent.settings == configure(game, "fast")[0]


def test_the_pong_agent_leads_where_random_play_is_far_behind():
    agent = dqn.load(CHECKPOINTS / "pong.safetensors")
    trained, random = (dqn.evaluate(agent, 2, epsilon=each, max_frames=2_400).mean for each in (None, 1))
    assert trained > 0
    assert random < -10
