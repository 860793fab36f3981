"""Workloads that run in a process of their own, and work only when it is their turn."""

import multiprocessing
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from dqn.atari.emulators import AtariGame
from dqn.environments import Environments
from dqn.learning.device import choose_hardware
from dqn.loop import Trainer
from dqn.presets import configure

_WARM_UP_STEPS = 320
_RANDOM_STEPS = 1_024

Clock = defaultdict[str, float]


class Lap(NamedTuple):
    steps_per_second: float
    peak_bytes: int
    shares: dict[str, float]


class Workload(Protocol):
    def work(self, clock: Clock) -> Iterator[int]:
        """Yield the steps of each piece of work, without end, and add the seconds of its parts to `clock`."""


class Contestant:
    def __init__(self, workload: Workload) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(workload, theirs))
        self._process.start()
        theirs.close()

    def lap(self, seconds: float) -> Lap:
        self._pipe.send(seconds)
        return self._pipe.recv()

    def warm_up(self) -> None:
        """One at a time, as threads that spin for each other crawl on shared cores."""
        self._pipe.send("warm up")
        self._pipe.recv()

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(workload: Workload, pipe: Connection) -> None:
    clock: Clock = defaultdict(float)
    pipe.recv()
    work, steps = workload.work(clock), 0
    while steps < _WARM_UP_STEPS:
        steps += next(work)
    clock.clear()
    pipe.send("ready")
    total = 0.0
    while seconds := pipe.recv():
        start, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            steps += next(work)
        total += elapsed
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        pipe.send(Lap(steps / elapsed, peak, {part: spent / total for part, spent in clock.items()}))


@dataclass
class Ours:
    """The real loop. With `full`, the replay memory is first filled to its capacity."""

    game: str
    flags: dict[str, Any]
    full: bool = False

    def work(self, clock: Clock) -> Iterator[int]:
        under_way: dict[str, Any] = {
            "learning_starts": _RANDOM_STEPS,
            "epsilon_final": 0.01,
            "epsilon_decay_steps": 0,
        }
        settings, options = configure(self.game, **under_way | self.flags)
        game, hardware = AtariGame(settings), choose_hardware(options)
        with hardware.tuned():
            trainer = Trainer(settings, game, hardware, rows_needed=settings.replay_capacity)
            environments = game.open(settings.envs, settings.max_frames, hardware.emulator_threads)
            if self.full:
                _fill(trainer, environments)
            rounds = trainer.rounds(environments)
            while trainer.step < _RANDOM_STEPS:
                next(rounds)
            yield from self._rounds(trainer, environments, rounds, clock)

    def _rounds(
        self, trainer: Trainer, environments: Environments, rounds: Iterator, clock: Clock
    ) -> Iterator[int]:
        for part, owner, method in (
            ("acting", trainer, "choose_actions"),
            ("drawing", trainer.replay, "draw"),
            ("learning", trainer.engine, "learn"),
            ("waiting for emulators", environments, "receive"),
            ("storing", trainer.replay, "store"),
        ):
            setattr(owner, method, _timed(getattr(owner, method), part, clock))
        for _ in rounds:
            yield trainer.settings.envs


class Learning(Ours):
    def _rounds(
        self, trainer: Trainer, environments: Environments, rounds: Iterator, clock: Clock
    ) -> Iterator[int]:
        while True:
            trainer.learn_up_to(trainer.step + trainer.settings.envs)
            trainer.learner.totals.cpu()  # Waits for a GPU.
            yield trainer.settings.envs


class Emulation(Ours):
    def _rounds(
        self, trainer: Trainer, environments: Environments, rounds: Iterator, clock: Clock
    ) -> Iterator[int]:
        while True:
            environments.send(
                trainer.rng.integers(trainer.learner.online.action_count, size=trainer.settings.envs)
            )
            environments.receive()
            yield trainer.settings.envs


@dataclass
class StableBaselines:
    device: str
    envs: int
    threads: int
    subprocesses: bool

    def __str__(self) -> str:
        where = " in subprocesses" * self.subprocesses
        return f"Stable-Baselines3, {self.envs} emulators{where}, {self.threads} threads"

    def work(self, clock: Clock) -> Iterator[int]:
        from stable_baselines3 import DQN
        from stable_baselines3.common.env_util import make_atari_env
        from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

        torch.set_num_threads(self.threads)
        vector = SubprocVecEnv if self.subprocesses else None
        env = VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", self.envs, 0, vec_env_cls=vector), 4)
        model = DQN(
            "CnnPolicy",
            env,
            buffer_size=100_000,
            learning_starts=_WARM_UP_STEPS // 2,
            train_freq=max(1, 4 // self.envs),
            gradient_steps=max(1, self.envs // 4),
            exploration_initial_eps=0.01,
            exploration_final_eps=0.01,
            device=self.device,
        )
        while True:
            before = model.num_timesteps
            model.learn(128, reset_num_timesteps=False)
            yield model.num_timesteps - before


def _timed(function: Callable, part: str, clock: Clock) -> Callable:
    def timed(*arguments: Any, **keywords: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments, **keywords)
        clock[part] += time.perf_counter() - start
        return result

    return timed


def _fill(trainer: Trainer, environments: Environments) -> None:
    """One round, stored over and over: what the frames show makes no difference to the time."""
    count = trainer.settings.envs
    actions, restarted = np.zeros(count, int), np.zeros(count, bool)
    trainer.replay.start_games(environments.reset(np.arange(count)))
    environments.send(actions)
    outcome = environments.receive()
    for _ in range(trainer.replay.ring):
        trainer.replay.store(actions, outcome, restarted)
