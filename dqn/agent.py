"""A trained agent: ask it for Q-values or actions."""

from pathlib import Path

import numpy as np
import torch

from dqn.config import SIZE, STACK, Settings
from dqn.errors import UserError
from dqn.learning.device import arithmetic, choose_device
from dqn.learning.networks import QNetwork, TorsoFactory
from dqn.runs.checkpoint import Checkpoint
from dqn.runs.folder import RunFolder
from dqn.values import CUSTOM


class Agent:
    """Computes in fp32, with the mean weights of any noisy layers."""

    def __init__(
        self, checkpoint: Checkpoint, device: torch.device, torso: TorsoFactory | None = None
    ) -> None:
        self.settings: Settings = checkpoint.settings
        self.action_names = checkpoint.action_names
        self.step = checkpoint.step
        self.device = device
        # A checkpoint never names code to import, so it stays safe to load from a stranger.
        if self.settings.network.startswith(CUSTOM) and torso is None:
            name = self.settings.network.removeprefix(CUSTOM)
            raise UserError(f"This agent has its own network. In Python: dqn.load(path, network={name}).")
        with torch.random.fork_rng(devices=[]):
            self.network = QNetwork(self.settings, len(self.action_names), torso)
        try:
            self.network.load_state_dict(
                {name: torch.from_numpy(w) for name, w in checkpoint.weights.items()}
            )
        except RuntimeError as error:
            raise UserError(f"The checkpoint's weights don't fit the network: {error}") from error
        self.network.requires_grad_(False).to(device)
        self._rng = np.random.default_rng()

    def q_values(self, states: np.ndarray) -> np.ndarray:
        """uint8 [4, 84, 84] → [actions]; or a batch, [B, 4, 84, 84] → [B, actions]."""
        states = np.asarray(states)
        if states.dtype != np.uint8 or states.ndim > 4 or states.shape[-3:] != (STACK, SIZE, SIZE):
            raise UserError(
                f"A state is uint8 [{STACK}, {SIZE}, {SIZE}], oldest frame first, or a batch of such; "
                f"this is {states.dtype} {list(states.shape)}."
            )
        if not len(states):
            return np.zeros((0, len(self.action_names)), np.float32)
        batch = torch.from_numpy(np.require(states, requirements=["C", "W"])).reshape(-1, STACK, SIZE, SIZE)
        with torch.inference_mode(), arithmetic():
            q_values = self.network.q_values(batch.to(self.device)).cpu().numpy()
        return q_values if states.ndim == 4 else q_values[0]

    def act(self, states: np.ndarray, epsilon: float = 0.0) -> int | np.ndarray:
        """The best action for a state, or for each of a batch; with chance `epsilon`, a random one."""
        actions = self.q_values(states).argmax(-1)
        if epsilon:
            randoms = self._rng.integers(len(self.action_names), size=actions.shape)
            actions = np.where(self._rng.random(actions.shape) < epsilon, randoms, actions)
        return actions if actions.ndim else int(actions)


def load(
    path: str | Path, at: str | int | None = None, device: str = "auto", network: TorsoFactory | None = None
) -> Agent:
    """Load a checkpoint file, or from a run's folder the agent `at` "best", "last" or a step such as "1M"."""
    path = Path(path).expanduser()
    if path.is_dir():
        path = RunFolder(path).agent_at(str("best" if at is None else at))
    elif at is not None and path.exists():
        raise UserError(f"--at picks an agent from a run's folder, and {path} is a single agent.")
    return Agent(Checkpoint.read(path), choose_device(device)[0], network)
