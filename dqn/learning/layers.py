"""Layers that keep fp32 weights and compute in the type of their input."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dqn.config import STACK

_ONEDNN_HAS = {
    torch.float32: torch.backends.mkldnn.is_available(),
    torch.bfloat16: torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
}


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

    def _convolve(self, pictures: Tensor, weight: Tensor, folded_rows: int = 1) -> Tensor:
        assert self.bias is not None
        dtype = pictures.dtype
        weight, bias = weight.to(dtype), self.bias.to(dtype)
        steps = (self.stride[0] // folded_rows, 1)
        if not torch.is_grad_enabled() and _suits_onednn(pictures):
            fused = torch.ops.mkldnn._convolution_pointwise  # Saves a pass over the outputs; has no gradient.
            return fused(pictures, weight, bias, self.padding, steps, self.dilation, 1, "relu", [], "")
        return F.conv2d(pictures, weight, bias, steps, self.padding).relu_()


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
        # With more filters than channels, oneDNN's threads share the backward pass badly.
        rows = 4 if self.out_channels > 16 and torch.is_grad_enabled() else 1
        pixels = _fold_frames(self._pad(frames), rows)
        mixed = self.weight.permute(0, 2, 3, 1) @ self.mixing
        tiles = mixed.unflatten(2, (-1, 4)).unflatten(1, (-1, rows))
        weight = tiles.permute(0, 1, 3, 5, 2, 4).flatten(3).permute(0, 3, 1, 2)
        return self._convolve(pixels.to(self.compute_type), weight, rows)


def _fold_frames(frames: Tensor, rows: int) -> Tensor:
    """uint8 [B, 4, H, W] → channels-last [B, 16·rows, H/rows, W/4], with a tile of each frame in turn.

    A tile is four pixels wide, which move as one word. Words that pass for floats get PyTorch's quickest
    transposition.
    """
    count, _, height, width = frames.shape
    words = frames.view(torch.float32)
    blocks = words.unflatten(2, (-1, rows)).transpose(1, 2).flatten(0, 1) if rows > 1 else words
    interleaved = torch.native_channel_shuffle(blocks.flatten(1)[:, None, None].movedim(3, 1), STACK * rows)
    return interleaved.reshape(count, height // rows, width // 4, -1).view(torch.uint8).permute(0, 3, 1, 2)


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


def _suits_onednn(inputs: Tensor) -> bool:
    """A batch of one gains less than it costs to call oneDNN."""
    return inputs.is_cpu and len(inputs) > 1 and _ONEDNN_HAS.get(inputs.dtype, False)


def _affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    is_large = weight.numel() >= 2**18 and len(weight) % 16 == 0
    if is_large and inputs.dtype == torch.float32 and _suits_onednn(inputs):
        # fp32 products go to MKL, which takes twice as long on AMD's processors as oneDNN's convolutions.
        # The weights play the pictures and the inputs the filters, as only filters get rearranged.
        pictures = weight.view(16, -1, 1, weight.shape[1]).permute(0, 3, 1, 2)
        return F.conv2d(pictures, inputs[:, :, None, None]).transpose(0, 1).flatten(1).contiguous() + bias
    return F.linear(inputs, weight.to(inputs.dtype), bias.to(inputs.dtype))
