"""The Q-network: convolutions, a dense layer, and one output per action."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from dqn.config import SIZE, STACK, Settings
from dqn.errors import UserError
from dqn.learning.heads import make_head
from dqn.learning.layers import Convolution, Convolutions, Dense, NoisyDense, PixelConvolution

TorsoFactory = Callable[[], nn.Module]

# Filters, size, stride and zero margins of each convolution.
CONVOLUTIONS = {
    "2013": [(16, 8, 4, (0, 0)), (32, 4, 2, (0, 0))],
    "2015": [(32, 8, 4, (0, 0)), (64, 4, 2, (0, 0)), (64, 3, 1, (0, 0))],
    "dopamine": [(32, 8, 4, (2, 2)), (64, 4, 2, (1, 2)), (64, 3, 1, (1, 1))],
    "small": [(16, 8, 4, (0, 0)), (32, 4, 2, (0, 0)), (32, 3, 1, (0, 0))],
}


class QNetwork(nn.Module):
    def __init__(self, settings: Settings, action_count: int, torso: TorsoFactory | None = None) -> None:
        super().__init__()
        self.action_count = action_count
        self.head = make_head(settings)
        self.torso = OwnTorso(torso()) if torso else _convolutions(settings)
        layer = NoisyDense if settings.noisy else Dense
        self.units = settings.dense_units
        # The dueling paper gives each stream its own units. The small network saves that cost.
        width = self.units * (2 if settings.dueling and settings.network != "small" else 1)
        self.dense = layer(_count_features(self.torso), width)
        self.norm = nn.LayerNorm(width) if settings.layer_norm else nn.Identity()
        self.output = layer(self.units, action_count * self.head.size)
        self.value = layer(self.units, self.head.size) if settings.dueling else None
        self.noise_sizes = [part.noise_size if part else 0 for part in (self.dense, self.output, self.value)]
        self.noise_size = sum(self.noise_sizes)
        for part in self.modules():
            if isinstance(part, Convolution | Dense):
                _initialize(part, settings.init)
        self.to(memory_format=torch.channels_last)

    def forward(self, states: Tensor, noise: Tensor | None = None) -> Tensor:
        """uint8 [B, 4, 84, 84] → fp32 [B, actions, head size]. `noise` feeds the noisy layers."""
        noises = noise.split(self.noise_sizes, 1) if noise is not None and noise.numel() else (None,) * 3
        features = self.torso(states)
        # From here on all is fp32: bf16 can't tell Q = 20 from 20.05, and actions often differ by less.
        hidden = self.norm(self.dense(features, noises[0]).float()).relu()
        if self.value is None:
            return self.output(hidden, noises[1]).unflatten(1, (self.action_count, -1))
        advantages = self.output(hidden[:, : self.units], noises[1]).unflatten(1, (self.action_count, -1))
        value = self.value(hidden[:, -self.units :], noises[2])
        return advantages + (value.unsqueeze(1) - advantages.mean(1, keepdim=True))

    def q_values(self, states: Tensor, noise: Tensor | None = None) -> Tensor:
        """[B, actions]"""
        return self.head.means(self(states, noise))

    def compute_in(self, dtype: torch.dtype) -> None:
        self.torso.compute_type = dtype

    def frozen_copy(self, dtype: torch.dtype) -> QNetwork:
        """A copy that never learns. Its largest layer is kept in `dtype`, to spare a cast in every pass."""
        frozen = copy.deepcopy(self).requires_grad_(False)
        frozen.dense.to(dtype)
        frozen.compute_in(dtype)
        return frozen


class OwnTorso(nn.Module):
    """Gives a user's network what it expects: floats from 0 to 1."""

    compute_type = torch.float32

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, frames: Tensor) -> Tensor:
        self.network.train(torch.is_grad_enabled())  # Batch norm and dropout are for learning passes only.
        pictures = frames.contiguous(memory_format=torch.channels_last).float().div_(255)
        return self._compute(pictures).movedim(1, -1).flatten(1)  # In channels-last this copies nothing.

    def _compute(self, pictures: Tensor) -> Tensor:
        if self.compute_type == torch.float32:
            return self.network(pictures)
        with torch.autocast(pictures.device.type, self.compute_type, cache_enabled=False):
            return self.network(pictures).to(self.compute_type)


def _convolutions(settings: Settings) -> Convolutions:
    first, *rest = CONVOLUTIONS[settings.network]
    layers: list[Convolution] = [PixelConvolution(*first, settings.motion_gain)]
    for shape in rest:
        layers.append(Convolution(layers[-1].out_channels, *shape))
    return Convolutions(*layers)


def _count_features(torso: nn.Module) -> int:
    try:
        with torch.no_grad():
            return torso(torch.zeros(2, STACK, SIZE, SIZE, dtype=torch.uint8)).shape[1]
    except (RuntimeError, AttributeError, IndexError) as error:
        raise UserError(f"The network must map [batch, 4, 84, 84] to [batch, features]: {error}") from error


def _initialize(layer: nn.Module, scheme: str) -> None:
    """PyTorch's own default is already "fan-in": uniform within ±1/√fan-in, biases too."""
    weight, bias = layer.get_parameter("weight"), layer.get_parameter("bias")
    if scheme == "normal":
        nn.init.normal_(weight, std=0.01)
        nn.init.constant_(bias, 0.1)
    elif scheme == "xavier":
        nn.init.xavier_uniform_(weight)
        nn.init.zeros_(bias)
