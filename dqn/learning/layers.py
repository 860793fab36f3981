"""Layers that keep fp32 weights and compute in the type of their input."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dqn.config import STACK
from dqn.learning.kernels import Geometry, affine, best_strands, convolve_and_rectify
from dqn.learning.layouts import fold, unweave, weave_frames


class Convolutions(nn.Sequential):
    """uint8 [B, 4, 84, 84] → features [B, H·W·C]"""

    compute_type = torch.float32

    def forward(self, frames: Tensor) -> Tensor:
        strands = best_strands(frames, self.compute_type)
        first, *rest = self
        pictures = first(frames, strands, self.compute_type)
        for layer in rest:
            pictures = layer(pictures, strands)
        return unweave(pictures, strands)


class Convolution(nn.Conv2d):
    """A convolution and its ReLU, of woven pictures. `margins` are the zeros before and after each axis."""

    def __init__(self, inputs: int, filters: int, size: int, stride: int, margins: tuple[int, int]) -> None:
        super().__init__(inputs, filters, size, stride)
        # The convolution's own padding is quicker, but knows only equal margins and unfolded columns.
        self.own_margin = min(margins) if stride == 1 else 0
        self.margins = (margins[0] - self.own_margin, margins[1] - self.own_margin)

    def forward(self, pictures: Tensor, strands: int = 1) -> Tensor:
        columns = self.stride[1]
        folded = fold(self._pad(pictures, strands), columns, strands)
        return self._convolve(folded, fold(self.weight, columns), strands)

    def _pad(self, pictures: Tensor, strands: int = 1) -> Tensor:
        before, after = self.margins
        margins = (before * strands, after * strands, before, after)
        return F.pad(pictures, margins) if any(margins) else pictures

    def _convolve(self, pictures: Tensor, weight: Tensor, strands: int, folded_rows: int = 1) -> Tensor:
        assert self.bias is not None
        dtype, margin = pictures.dtype, self.own_margin
        geometry = Geometry((self.stride[0] // folded_rows, 1), (margin, margin * strands), (1, strands))
        return convolve_and_rectify(pictures, weight.to(dtype), self.bias.to(dtype), geometry)


class PixelConvolution(Convolution):
    """The first convolution, of stride 4. It weaves the uint8 frames, and divides them by 255."""

    mixing: Tensor

    def __init__(
        self, filters: int, size: int, stride: int, margins: tuple[int, int], motion_gain: float
    ) -> None:
        super().__init__(STACK, filters, size, stride, margins)
        mixing = torch.eye(STACK)
        if motion_gain:
            mixing[:-1] = motion_gain * mixing.diff(dim=0)
        # What each channel takes from each frame. It is applied to the filters, which are far smaller.
        self.register_buffer("mixing", mixing / 255, persistent=False)

    def forward(self, frames: Tensor, strands: int = 1, dtype: torch.dtype = torch.float32) -> Tensor:
        # With more filters than channels, oneDNN's threads share the backward pass badly.
        rows = 4 if self.out_channels > 16 and torch.is_grad_enabled() else 1
        pixels = weave_frames(self._pad(frames), rows, strands)
        mixed = self.weight.permute(0, 2, 3, 1) @ self.mixing
        tiles = mixed.unflatten(2, (-1, 4)).unflatten(1, (-1, rows))
        weight = tiles.permute(0, 1, 3, 5, 2, 4).flatten(3).permute(0, 3, 1, 2)
        return self._convolve(pixels.to(dtype), weight, strands, rows)


class Dense(nn.Linear):
    noise_size = 0

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        return affine(inputs, self.weight, self.bias)


class NoisyDense(Dense):
    """A dense layer with factorised Gaussian noise on its weights (Fortunato et al. 2018)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.noise_size = inputs + outputs
        spread = 0.5 / math.sqrt(inputs)
        self.weight_spread = nn.Parameter(torch.full((outputs, inputs), spread))
        self.bias_spread = nn.Parameter(torch.full((outputs,), spread))

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """`noise`: standard normal, [G, inputs + outputs], a row for each of G equal parts of the batch.

        Without it, the layer uses its mean weights.
        """
        means = super().forward(inputs)
        if noise is None:
            return means
        dtype, parts = inputs.dtype, (len(noise), -1)
        factors = noise.abs().sqrt().copysign(noise).to(dtype).unsqueeze(1)
        before, after = factors.split([self.in_features, self.out_features], dim=2)
        # Scaling the inputs and the outputs equals scaling the weights by their outer product.
        scaled = (inputs.unflatten(0, parts) * before).flatten(0, 1)
        spreads = affine(scaled, self.weight_spread, self.bias_spread)
        return means + (spreads.unflatten(0, parts) * after).flatten(0, 1)
