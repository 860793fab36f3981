"""Scoring an agent: each game has its own seed, and every game is played to its end."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dqn.agent import Agent, load
from dqn.atari import published
from dqn.atari.emulators import AtariGame
from dqn.config import FIELDS, Settings
from dqn.custom import EnvFactory, GymGame
from dqn.environments import SEED_LIMIT, Game
from dqn.errors import UserError
from dqn.learning.cpu_graph import Recordings
from dqn.learning.device import arithmetic
from dqn.machine import allowed_cores
from dqn.protocol import Protocol
from dqn.values import CUSTOM, read_value
from dqn.video import check_video_path, write_video

MOST_EPISODES = 10_000
_GAMES_AT_ONCE = 32

Judge = Callable[[np.ndarray], np.ndarray]
"""A batch of states → their Q-values."""


@dataclass
class Play:
    """One game. The actions and Q-values are kept only for a game that will be filmed."""

    seed: int
    score: float = 0.0
    length: int = 0
    cut_off: bool = False
    trace: list[tuple[int, np.ndarray, float]] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Evaluation:
    game: str
    step: int
    protocol: Protocol
    plays: list[Play] = field(repr=False)

    @property
    def scores(self) -> list[float]:
        return [play.score for play in self.plays]

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def std(self) -> float | None:
        """The sample standard deviation. One game has none."""
        return float(np.std(self.scores, ddof=1)) if len(self.plays) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for this agent's mean score. It says nothing about other seeds' agents."""
        from scipy.special import stdtrit  # Training has no use for it, and would start 0.2 s later.

        if self.std is None:
            return None
        margin = float(stdtrit(len(self.plays) - 1, 0.975)) * self.std / math.sqrt(len(self.plays))
        return self.mean - margin, self.mean + margin

    @property
    def human_normalized(self) -> float | None:
        """In percent, where random and human scores are published for this game and frame cap."""
        baseline = published.baseline(self.game, self.protocol.max_frames)
        return baseline.normalize(self.mean) if baseline else None

    @property
    def cut_off(self) -> int:
        """Games that the frame cap ended."""
        return sum(play.cut_off for play in self.plays)

    def to_dict(self) -> dict[str, Any]:
        names = ("game", "step", "scores", "mean", "std", "interval", "human_normalized", "cut_off")
        return {name: getattr(self, name) for name in names} | {
            "lengths": [play.length for play in self.plays],
            "protocol": self.protocol._asdict(),
            "published": [paper._asdict() for paper in published.paper_scores(self.game, self.protocol)],
        }


def evaluate(
    agent: Agent | str | Path,
    episodes: int = 30,
    *,
    seed: int = 0,
    epsilon: float | None = None,
    max_frames: int | None = None,
    video: str | Path | None = None,
    env: EnvFactory | None = None,
) -> Evaluation:
    """Play games under the protocol of the agent's preset. `video` films the first of them."""
    if not 1 <= episodes <= MOST_EPISODES:
        raise UserError(f"--episodes must lie between 1 and {MOST_EPISODES:,}, not {episodes}.")
    seeds = game_seeds(episodes, read_value(FIELDS["seed"], seed))
    if video is not None:
        check_video_path(Path(video))
    agent = agent if isinstance(agent, Agent) else load(agent)
    protocol = Protocol.of(agent.settings).changed(epsilon, max_frames)
    game = make_game(agent.settings, env)
    if len(game.action_names) != len(agent.action_names):
        raise UserError(
            f"The agent has {len(agent.action_names)} actions, the game {len(game.action_names)}."
        )
    evaluation = play(agent, game, protocol, seeds, trace_first=video is not None)
    if video is not None:
        first = evaluation.plays[0]
        assert first.trace is not None
        pictures = game.film(first.seed, [action for action, *_ in first.trace], protocol.max_frames)
        write_video(Path(video), pictures, first.trace, agent.action_names, game.steps_per_second)
    return evaluation


def make_game(settings: Settings, env: EnvFactory | None = None) -> Game:
    if env is not None:
        return GymGame(env)
    if not settings.is_atari:
        raise UserError(f"This agent plays {settings.game}. In Python: dqn.evaluate(path, env=make_env).")
    return AtariGame(settings)


def game_seeds(count: int, seed: int, stream: int = 0) -> list[int]:
    """Each stream is independent of the others, and of the games that training on this seed played."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[stream]))
    return rng.integers(SEED_LIMIT, size=count).tolist()


def play(
    agent: Agent,
    game: Game,
    protocol: Protocol,
    seeds: list[int],
    trace_first: bool = False,
    between_steps: Callable[[], None] = lambda: None,
) -> Evaluation:
    plays = [Play(seed) for seed in seeds]
    plays[0].trace = [] if trace_first else None
    judge = _judge(agent)
    with arithmetic(threads=1):  # The other cores are for the emulators.
        for first in range(0, len(plays), _GAMES_AT_ONCE):
            for _ in _play_together(judge, game, protocol, plays[first : first + _GAMES_AT_ONCE]):
                between_steps()
    return Evaluation(agent.settings.game, agent.step, protocol, plays)


def _judge(agent: Agent) -> Judge:
    if agent.device.type != "cpu" or agent.settings.network.startswith(CUSTOM):
        return agent.q_values
    recordings, q_values = Recordings(), torch.no_grad()(agent.network.q_values)
    return lambda states: recordings.run(q_values, states).numpy()


class _Player:
    """One game in an environment of its own, since an emulator within a vector can't be paused."""

    def __init__(self, game: Game, protocol: Protocol, record: Play) -> None:
        self.record, self.epsilon = record, protocol.epsilon
        self.environment = game.open(1, protocol.max_frames)
        self.state = self.environment.reset(np.array([record.seed]))
        self.rng = np.random.default_rng(record.seed)
        self.over = False

    def send(self, q_values: np.ndarray) -> None:
        action = self.rng.integers(len(q_values)) if self.rng.random() < self.epsilon else q_values.argmax()
        self.environment.send(np.array([action]))
        if self.record.trace is not None:
            self.record.trace.append((int(action), q_values, self.record.score))

    def receive(self) -> None:
        outcome, record = self.environment.receive(), self.record
        self.state = outcome.states
        record.score += outcome.rewards.item()
        record.length += 1
        self.over = outcome.game_over.item() or outcome.timed_out.item()
        record.cut_off = self.over and not outcome.game_over.item()


def _play_together(judge: Judge, game: Game, protocol: Protocol, plays: list[Play]) -> Iterator[None]:
    # Starting an emulator takes as long as 500 steps. A user's environment may not suit threads.
    with ThreadPoolExecutor(allowed_cores()) as pool:
        each = pool.map if isinstance(game, AtariGame) else map
        players = list(each(partial(_Player, game, protocol), plays))
    try:
        # The network answers one half of the games while the emulators step the other half.
        ready, stepping = players[::2], players[1::2]
        _send(judge, stepping)
        while ready or stepping:
            _send(judge, ready)
            for player in stepping:
                player.receive()
            ready, stepping = [player for player in stepping if not player.over], ready
            yield
    finally:
        for player in players:
            player.environment.close()


def _send(judge: Judge, players: list[_Player]) -> None:
    if players:
        states = np.concatenate([player.state for player in players])
        for player, q_values in zip(players, judge(states), strict=True):
            player.send(q_values)
