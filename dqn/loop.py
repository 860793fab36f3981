"""The training loop. It knows nothing of files or screens: it yields what happened, and others listen."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from dqn.config import SCORE_WINDOW, Settings
from dqn.environments import SEED_LIMIT, Environments, Game
from dqn.errors import Diverged
from dqn.learning.cpu_graph import RecordingEngine
from dqn.learning.cuda_graph import GraphEngine
from dqn.learning.device import Hardware
from dqn.learning.engine import Engine
from dqn.learning.learner import NOISES, Learner
from dqn.learning.losses import Penalty
from dqn.learning.networks import QNetwork, TorsoFactory
from dqn.learning.replay import Replay
from dqn.learning.schedule import Schedule


class Episode(NamedTuple):
    """A finished training game."""

    step: int
    score: float
    length: int


class Trainer:
    def __init__(
        self,
        settings: Settings,
        game: Game,
        hardware: Hardware,
        rows_needed: int,
        torso: TorsoFactory | None = None,
        penalty: Penalty | None = None,
    ) -> None:
        self.settings, self.hardware = settings, hardware
        self.schedule = Schedule(settings)
        self.rng = np.random.default_rng(settings.seed)
        self.step = 0
        self.recent_scores: deque[float] = deque(maxlen=SCORE_WINDOW)
        frames_device = hardware.place_frames(Replay.bytes_needed(settings, rows_needed))
        self.replay = Replay(settings, rows_needed, frames_device)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            network = QNetwork(settings, len(game.action_names), torso).to(hardware.device)
        self.learner = Learner(network, settings, hardware.dtype, penalty)
        engine: type[Engine] = GraphEngine if hardware.cuda_graph else Engine
        if hardware.cpu_graph and torso is None and penalty is None:  # A user's Python must run every time.
            engine = RecordingEngine
        self.engine = engine(self.learner, self.replay.frames, stage_frames=frames_device != hardware.device)

    def rounds(self, environments: Environments) -> Iterator[list[Episode]]:
        """Train without end. Each round is a step of every emulator, and yields the games that it ended."""
        count = self.settings.envs
        states = environments.reset(self.rng.integers(SEED_LIMIT, size=count))
        self.replay.start_games(states)
        scores, lengths, ended = np.zeros(count), np.zeros(count, int), np.zeros(count, bool)
        while True:
            actions = self.choose_actions(states)
            environments.send(actions)
            self.learn_up_to(self.step + count)  # The emulators work meanwhile.
            outcome = environments.receive()
            self.replay.store(actions, outcome, restarted=ended)

            states = outcome.states
            scores = np.where(ended, 0, scores + outcome.rewards)
            lengths = np.where(ended, 0, lengths + 1)
            ended = outcome.game_over | outcome.timed_out
            first_step = self.step - count + 1
            episodes = [
                Episode(first_step + int(i), scores[i].item(), lengths[i].item()) for i in ended.nonzero()[0]
            ]
            self.recent_scores.extend(episode.score for episode in episodes)
            yield episodes

    def choose_actions(self, states: np.ndarray) -> np.ndarray:
        """ε-greedy."""
        actions = self.rng.integers(self.learner.online.action_count, size=len(states))
        explores = self.rng.random(len(states)) < self.schedule.epsilon(self.step)
        if explores.all():
            return actions
        return np.where(explores, actions, self.engine.q_values(states, self._noise(1)).argmax(1))

    def learn_up_to(self, step: int) -> None:
        """Make the updates, and the target copy, that fall due by this step."""
        schedule = self.schedule
        if updates := schedule.updates(step) - schedule.updates(self.step):
            drawn = self.replay.draw(updates, schedule.n_step(step), schedule.importance(step), self.rng)
            errors = self.engine.learn(drawn, self._noise(updates, NOISES))
            self.learner.average_into_actor(updates)
            if self.settings.prioritized:
                self.replay.sampler.learnt(drawn.slots, errors.cpu().numpy())
        if schedule.target_copies(step) > schedule.target_copies(self.step):
            self.learner.copy_to_target()
        self.step = step

    def check_finite(self) -> None:
        if not all(tensor.isfinite().all() for tensor in (self.learner.totals, *self.learner.weights)):
            raise Diverged

    def _noise(self, *shape: int) -> np.ndarray:
        # Drawn on the host like all else, so that one generator is the whole random state on any device.
        return self.rng.standard_normal((*shape, self.learner.online.noise_size), np.float32)
