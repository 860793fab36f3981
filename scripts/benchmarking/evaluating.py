"""Evaluation's speed, beside emulation alone. They take turns, since the machine's own speed drifts."""

import time
from contextlib import closing

import numpy as np

from dqn.agent import Agent
from dqn.atari.emulators import AtariGame
from dqn.evaluation import game_seeds, play
from dqn.machine import allowed_cores
from dqn.protocol import Protocol

_TURN_SECONDS = 0.5


class _Limit:
    """Random play in a vector of emulators like training's, for a turn whenever one is due."""

    def __init__(self, game: AtariGame) -> None:
        self._action_count, self._count = len(game.action_names), game.settings.envs
        self._emulators = game.open(self._count, game.settings.max_frames, allowed_cores())
        self._emulators.reset(np.arange(self._count))
        self._rng = np.random.default_rng(0)
        self._due = 0.0
        self.turn_starts: list[float] = []
        self.steps, self.seconds = 0, 0.0

    def take_turn_if_due(self) -> None:
        start = time.perf_counter()
        if start < self._due:
            return
        self.turn_starts.append(start)
        while (now := time.perf_counter()) < start + _TURN_SECONDS:
            self._emulators.send(self._rng.integers(self._action_count, size=self._count))
            self._emulators.receive()
            self.steps += self._count
        self.seconds += now - start
        self._due = now + _TURN_SECONDS

    def close(self) -> None:
        self._emulators.close()


def measure(agent: Agent, episodes: int) -> str:
    game, protocol = AtariGame(agent.settings), Protocol.of(agent.settings)
    with closing(_Limit(game)) as limit:
        start = time.perf_counter()
        plays = play(
            agent, game, protocol, game_seeds(episodes, 0), between_steps=limit.take_turn_if_due
        ).plays
        seconds = time.perf_counter() - start - limit.seconds
    starting = limit.turn_starts[0] - start
    speed = sum(each.length for each in plays) / (seconds - starting)
    share = speed / (limit.steps / limit.seconds)
    return (
        f"{seconds:.1f} s, {starting:.1f} of them to start the emulators; then {speed:,.0f} steps/s, "
        f"{share:.0%} of the limit ({share * (1 - starting / seconds):.0%} with the start)"
    )
