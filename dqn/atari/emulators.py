"""ALE's vector emulators, set up to give the papers' grey 84×84 four-frame states."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from ale_py import ALEInterface, LoggerMode, roms
from ale_py.vector_env import AtariVectorEnv

from dqn.atari.games import find_game
from dqn.config import SIZE, STACK, Settings
from dqn.environments import Outcome
from dqn.machine import starting_patient_threads

ALEInterface.setLoggerMode(LoggerMode.Error)

# The 2013 pipeline resizes to 110 rows, and keeps the 84 above the bottom 8.
_UNCROPPED_HEIGHT = 110
_PLAYING_AREA = slice(18, 18 + SIZE)


class AtariGame:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rom = find_game(settings.game)
        self.steps_per_second = 60 / settings.frame_skip

    @cached_property
    def _console(self) -> ALEInterface:
        console = ALEInterface()
        console.loadROM(str(roms.get_rom_path(self.rom)))
        return console

    @property
    def action_names(self) -> tuple[str, ...]:
        return tuple(action.name for action in self._console.getMinimalActionSet())

    def open(self, count: int, max_frames: int, threads: int = 1) -> Emulators:
        crop = self.settings.crop
        picture = {"img_height": _UNCROPPED_HEIGHT if crop else SIZE, "img_width": SIZE, "stack_num": STACK}
        vector = self._vector(count, max_frames, threads, **picture)
        return Emulators(vector, rows=_PLAYING_AREA if crop else slice(None))

    def film(self, seed: int, actions: Iterable[int], max_frames: int) -> Iterator[np.ndarray]:
        # Vector emulators can't render, but a colour twin with the same seed and actions stays in step.
        height, width = self._console.getScreenRGB().shape[:2]
        picture = {"img_height": height, "img_width": width, "stack_num": 1, "grayscale": False}
        twin = Emulators(self._vector(1, max_frames, 1, **picture))
        states = twin.reset(np.array([seed]))
        for action in actions:
            twin.send(np.array([action]))
            yield states[0, 0].repeat(2, axis=1)  # The console's pixels are about twice as wide as high.
            states = twin.receive().states

    def _vector(self, count: int, max_frames: int, threads: int, **picture: Any) -> AtariVectorEnv:
        if min(count, threads, max_frames) < 1:
            raise ValueError("ALE needs at least one emulator, one thread and one frame.")
        with starting_patient_threads():  # So that `send` returns at once, even with every core busy.
            return AtariVectorEnv(
                self.rom,
                count,
                num_threads=min(threads, count),
                max_num_frames_per_episode=max_frames,
                frameskip=self.settings.frame_skip,
                maxpool=self.settings.max_pool,
                noop_max=self.settings.noop_max,
                repeat_action_probability=self.settings.sticky_actions,
                reward_clipping=False,
                use_fire_reset=False,
                **picture,
            )


class Emulators:
    """Steps in ALE's own threads. It refuses the calls on which ALE would hang, deaf to Ctrl-C."""

    def __init__(self, vector: AtariVectorEnv, rows: slice = slice(None)) -> None:
        self._vector = vector
        self._rows = rows
        self._action_count = len(vector.ale.get_action_set())
        self._lives: np.ndarray | None = None
        self._ended = np.zeros(vector.num_envs, bool)
        self._stepping = False

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self.close()
        states, info = self._vector.reset(seed=seeds)
        self._lives = info["lives"]
        self._ended[:] = False
        return states[:, :, self._rows]

    def send(self, actions: np.ndarray) -> None:
        if self._stepping or self._lives is None:
            raise RuntimeError("`send` must follow `reset` or `receive`.")
        chosen = actions.tolist()
        if min(chosen) < 0 or max(chosen) >= self._action_count:
            raise ValueError(f"Actions lie between 0 and {self._action_count - 1}, unlike {chosen}.")
        self._vector.send(actions)
        self._stepping = True

    def receive(self) -> Outcome:
        if not self._stepping:
            raise RuntimeError("`receive` must follow `send`.")
        self._stepping = False
        states, rewards, game_over, timed_out, info = self._vector.recv()
        life_lost = (info["lives"] < self._lives) & ~self._ended
        self._lives, self._ended = info["lives"], game_over | timed_out
        return Outcome(states[:, :, self._rows], rewards, game_over, timed_out, life_lost)

    def close(self) -> None:
        if self._stepping:
            self.receive()
