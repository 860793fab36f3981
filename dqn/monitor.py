"""Measuring the agent while it trains, on a budget. Nothing here changes what is learnt."""

import math
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np
import torch

from dqn.agent import Agent
from dqn.config import RunOptions, Settings
from dqn.environments import Game
from dqn.evaluation import Evaluation, game_seeds, play
from dqn.learning.networks import QNetwork
from dqn.protocol import Protocol
from dqn.runs.evaluations import EvaluationRow

HELD_OUT_STATES = 500
"""As in the 2015 paper's code."""
_HELD_OUT_GAMES, _HELD_OUT_SPACING = 4, 4
_HELD_OUT_STREAM = 1  # Stream 0 is the final evaluation's; a periodic one's is its step plus 1.

_TIME_SHARE = 0.08
_STEPS_PER_GAME_ALLOWED = 10_000
_LEAST_GAME_STEPS = 1_500


def held_out_states(game: Game, settings: Settings) -> torch.Tensor:
    """States that a random policy visits, in games that are never trained on."""
    seeds = game_seeds(_HELD_OUT_GAMES, settings.seed, _HELD_OUT_STREAM)
    rng = np.random.default_rng(seeds)
    states = []
    with closing(game.open(_HELD_OUT_GAMES, settings.max_frames, _HELD_OUT_GAMES)) as environments:
        environments.reset(np.array(seeds))
        for _ in range(HELD_OUT_STATES // _HELD_OUT_GAMES):
            for _ in range(_HELD_OUT_SPACING):
                environments.send(rng.integers(len(game.action_names), size=_HELD_OUT_GAMES))
                outcome = environments.receive()
            states.append(outcome.states)
    return torch.from_numpy(np.concatenate(states))


@torch.no_grad()
def mean_max_q(network: QNetwork, states: torch.Tensor) -> float:
    device = network.output.bias.device
    return torch.cat([network.q_values(part.to(device)).amax(1) for part in states.split(125)]).mean().item()


class Examiner:
    """Plays the evaluations that pick the best agent."""

    def __init__(self, game: Game, settings: Settings, options: RunOptions) -> None:
        self._game, self._settings, self._options = game, settings, options
        self.seconds = 0.0  # in all
        self.latest_seconds = 0.0

    def can_afford(self, run_seconds: float) -> bool:
        return self.seconds + self.latest_seconds <= _TIME_SHARE * run_seconds

    def protocol(self, step: int) -> Protocol:
        """The preset's, but early on with a lower frame cap, or one stuck game could outlast the training."""
        protocol = Protocol.of(self._settings)
        affordable = max(_LEAST_GAME_STEPS, step // 10) * protocol.frame_skip
        return protocol._replace(max_frames=min(protocol.max_frames, affordable))

    def examine(self, agent: Agent, step: int, between_steps: Callable[[], None]) -> Evaluation:
        games = min(self._options.eval_episodes, max(2, math.ceil(step / _STEPS_PER_GAME_ALLOWED)))
        seeds = game_seeds(games, self._settings.seed, stream=step + 1)
        start = time.monotonic()
        evaluation = play(agent, self._game, self.protocol(step), seeds, between_steps=between_steps)
        self.latest_seconds = time.monotonic() - start
        self.seconds += self.latest_seconds
        return evaluation


def evaluation_rows(evaluation: Evaluation, step: int, agent: str, purpose: str) -> list[EvaluationRow]:
    shared = (step, agent, evaluation.step, purpose, str(evaluation.protocol))
    return [EvaluationRow(*shared, p.seed, p.score, p.length, int(p.cut_off)) for p in evaluation.plays]
