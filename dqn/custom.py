"""A user's own Gymnasium environment, behind the same preprocessing and interface as Atari."""

from collections.abc import Callable, Iterable, Iterator

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from dqn.config import SIZE, STACK
from dqn.environments import Outcome
from dqn.errors import UserError
from dqn.values import CUSTOM

EnvFactory = Callable[[], gym.Env]


class GymGame:
    def __init__(self, make_env: EnvFactory) -> None:
        if not callable(make_env):
            raise UserError("Pass a function that makes the environment, such as `lambda: gym.make(...)`.")
        self._make_env = make_env
        with self._make() as env, self._make() as other:
            if env.unwrapped is other.unwrapped:
                raise UserError("The function must make a new environment at each call, not share one.")
            self.name = CUSTOM + (env.spec.id if env.spec else type(env.unwrapped).__name__)
            numbers = map(str, range(env.action_space.n))  # type: ignore[attr-defined]
            self.action_names = tuple(getattr(env.unwrapped, "get_action_meanings", lambda: numbers)())
            self.steps_per_second = float(env.metadata.get("render_fps") or 15)

    def open(self, count: int, max_frames: int, threads: int = 1) -> GymEnvironments:
        return GymEnvironments(gym.vector.SyncVectorEnv([lambda: self._preprocessed(max_frames)] * count))

    def film(self, seed: int, actions: Iterable[int], max_frames: int) -> Iterator[np.ndarray]:
        with self._make() as env:
            picture = env.reset(seed=seed)[0]
            for action in actions:
                yield picture if picture.ndim == 3 else np.dstack([picture] * 3)
                picture = env.step(action)[0]

    def _preprocessed(self, max_frames: int) -> gym.Env:
        env: gym.Env = wrappers.TimeLimit(self._make(), max_frames)
        if len(env.observation_space.shape or ()) == 3:
            env = wrappers.GrayscaleObservation(env)
        env = wrappers.ResizeObservation(env, (SIZE, SIZE))
        return wrappers.FrameStackObservation(env, STACK, padding_type="zero")

    def _make(self) -> gym.Env:
        """The environment, with actions counted from 0 and pictures [H, W] or [H, W, 3]."""
        env = self._make_env()
        if not isinstance(env, gym.Env):
            raise UserError(f"The function must return one gymnasium.Env, not a {type(env).__name__}.")
        actions, pictures = env.action_space, env.observation_space
        if not isinstance(actions, spaces.Discrete):
            raise UserError(f"DQN needs Discrete actions, and this environment has {actions}.")
        shape = pictures.shape or ()
        is_picture = len(shape) >= 2 and shape[2:] in ((), (1,), (3,))
        if not (isinstance(pictures, spaces.Box) and is_picture and pictures.dtype == np.uint8):
            raise UserError(
                f"Observations must be uint8 pictures, [H, W], [H, W, 1] or [H, W, 3], not {pictures}. "
                "gymnasium.wrappers.AddRenderObservation gives them for an environment that renders."
            )
        shape = shape[:2] if shape[2:] == (1,) else shape
        env = wrappers.TransformObservation(
            env, lambda picture: picture.reshape(shape), spaces.Box(0, 255, shape, np.uint8)
        )
        first = int(actions.start)
        return wrappers.TransformAction(
            env, lambda action: first + int(action), spaces.Discrete(int(actions.n))
        )


class GymEnvironments:
    def __init__(self, vector: gym.vector.SyncVectorEnv) -> None:
        self._vector = vector

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        return self._vector.reset(seed=seeds.tolist())[0]

    def send(self, actions: np.ndarray) -> None:
        self._actions = actions

    def receive(self) -> Outcome:
        states, rewards, game_over, timed_out, _ = self._vector.step(self._actions)
        return Outcome(states, rewards, game_over, timed_out, life_lost=np.zeros_like(game_over))

    def close(self) -> None:
        self._vector.close()
