"""The network's two costly operations, each done by oneDNN in a quicker way where that is possible."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_ONEDNN_HAS = {
    torch.float32: torch.backends.mkldnn.is_available(),
    torch.bfloat16: torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported(),
}
_LARGE_LAYER = 2**18  # Fewer weights gain less than it costs to call oneDNN.


class Geometry(NamedTuple):
    stride: tuple[int, int]
    padding: tuple[int, int]
    dilation: tuple[int, int]


def best_strands(frames: Tensor, dtype: torch.dtype) -> int:
    """How many pictures to weave into one. oneDNN's bf16 backward passes are slow on short rows."""
    learns_in_bf16 = torch.is_grad_enabled() and dtype == torch.bfloat16
    return 4 if learns_in_bf16 and frames.is_cpu and _ONEDNN_HAS[dtype] and len(frames) % 4 == 0 else 1


def convolve_and_rectify(pictures: Tensor, weight: Tensor, bias: Tensor, geometry: Geometry) -> Tensor:
    if _suits_onednn(pictures):
        return _FusedConvolution.apply(pictures, weight, bias, geometry)
    return F.conv2d(pictures, weight, bias, *geometry).relu_()


def affine(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if weight.numel() >= _LARGE_LAYER and _suits_onednn(inputs):
        return _Product.apply(inputs, weight.to(inputs.dtype)) + bias
    return F.linear(inputs, weight.to(inputs.dtype), bias.to(inputs.dtype))


def _suits_onednn(inputs: Tensor) -> bool:
    """A batch of one gains less than it costs to call oneDNN."""
    return inputs.is_cpu and len(inputs) > 1 and _ONEDNN_HAS.get(inputs.dtype, False)


class _FusedConvolution(torch.autograd.Function):
    """Saves the ReLU's pass over the outputs. PyTorch has the kernel, but no gradient for it."""

    @staticmethod
    def forward(context: Any, pictures: Tensor, weight: Tensor, bias: Tensor, geometry: Geometry) -> Tensor:
        stride, padding, dilation = context.geometry = geometry
        fused = torch.ops.mkldnn._convolution_pointwise
        outputs = fused(pictures, weight, bias, padding, stride, dilation, 1, "relu", [], "")
        context.save_for_backward(pictures, weight, outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pictures, weight, outputs = context.saved_tensors
        passed = torch.ops.aten.threshold_backward(gradient, outputs, 0)
        wanted = context.needs_input_grad[:3]
        gradients = torch.ops.aten.convolution_backward(
            passed, pictures, weight, [len(weight)], *context.geometry, False, (0, 0), 1, wanted
        )
        return *gradients, None


class _Product(torch.autograd.Function):
    """inputs @ weight.T. PyTorch would give fp32 to MKL, which takes twice as long on AMD's processors."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _multiply(weight, inputs.T).T  # The right factor gets rearranged, so that is the small one.

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        inputs, weight = context.saved_tensors
        return _multiply(gradient, weight), _multiply(gradient.T, inputs)


def _multiply(left: Tensor, right: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
