"""Layers that keep fp32 weights and compute in the type of their input."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dqn.config import STACK


class Convolution(nn.Conv2d):
    """A convolution and its ReLU. `margins` are the zeros added before and after each axis."""

    def __init__(self, inputs: int, filters: int, size: int, stride: int, margins: tuple[int, int]) -> None:
        # The convolution's own padding is quicker, but knows only equal margins and unfolded columns.
        padding = min(margins) if stride == 1 else 0
        super().__init__(inputs, filters, size, stride, padding)
        self.margins = (margins[0] - padding, margins[1] - padding)

    def forward(self, pictures: Tensor) -> Tensor:
        return self._convolve(_fold(self._pad(pictures), self.stride[1]), _fold(self.weight, self.stride[1]))

    def _pad(self, pictures: Tensor) -> Tensor:
        return F.pad(pictures, self.margins * 2) if any(self.margins) else pictures

    def _convolve(self, pictures: Tensor, weight: Tensor) -> Tensor:
        assert self.bias is not None
        dtype = pictures.dtype
        weight, bias = weight.to(dtype), self.bias.to(dtype)
        return F.conv2d(pictures, weight, bias, (self.stride[0], 1), self.padding).relu_()


def _fold(pictures: Tensor, columns: int) -> Tensor:
    """Take each run of columns as further channels of one column. In channels-last this copies nothing.

    Folding both picture and filter by the stride gives the same convolution, with a quicker backward pass.
    """
    if columns == 1:
        return pictures
    return pictures.permute(0, 2, 3, 1).unflatten(2, (-1, columns)).flatten(3).permute(0, 3, 1, 2)


class PixelConvolution(Convolution):
    """The first convolution, of stride 4, applied to uint8 frames divided by 255."""

    compute_type = torch.float32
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

    def forward(self, frames: Tensor) -> Tensor:
        pixels = _fold_frames(self._pad(frames))
        mixed = self.weight.permute(0, 2, 3, 1) @ self.mixing
        weight = mixed.unflatten(2, (-1, 4)).transpose(3, 4).flatten(3).permute(0, 3, 1, 2)
        return self._convolve(pixels.to(self.compute_type), weight)


def _fold_frames(frames: Tensor) -> Tensor:
    """uint8 [B, 4, H, W] → channels-last [B, 16, H, W/4], with four adjacent pixels of each frame in turn.

    The four pixels move as one word. Words that pass for floats get PyTorch's quickest transposition.
    """
    count, _, height, width = frames.shape
    words = frames.view(torch.float32).reshape(count, 1, 1, -1).permute(0, 3, 1, 2)
    interleaved = torch.native_channel_shuffle(words, STACK).reshape(count, height, width // 4, STACK)
    return interleaved.view(torch.uint8).permute(0, 3, 1, 2)


class Dense(nn.Linear):
    noise_size = 0

    def forward(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        return _affine(inputs, self.weight, self.bias)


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
        spreads = _affine(scaled, self.weight_spread, self.bias_spread)
        return means + (spreads.unflatten(0, parts) * after).flatten(0, 1)


def _affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    is_large = weight.numel() >= 2**18 and len(weight) % 16 == 0 and len(inputs) > 1
    if is_large and inputs.is_cpu and inputs.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # fp32 products go to MKL, which takes twice as long on AMD's processors as oneDNN's convolutions.
        # The weights play the pictures and the inputs the filters, as only filters get rearranged.
        pictures = weight.view(16, -1, 1, weight.shape[1]).permute(0, 3, 1, 2)
        return F.conv2d(pictures, inputs[:, :, None, None]).transpose(0, 1).flatten(1).contiguous() + bias
    return F.linear(inputs, weight.to(inputs.dtype), bias.to(inputs.dtype))
