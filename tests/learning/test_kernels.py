import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from dqn.learning.kernels import Geometry, affine, convolve_and_rectify

TYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


def small_integers(*shape):
    """Sums of their products stay small enough to be exact in bf16, in whatever order."""
    return torch.randint(-1, 2, shape).float().requires_grad_()


def assert_same_values_and_gradients(found, expected, leaves):
    assert_close(found.float(), expected, atol=0, rtol=0)
    for upstream in (small_integers(*expected.shape), torch.ones(()).expand_as(expected)):
        gradients = (torch.autograd.grad(y.float(), leaves, upstream, True) for y in (found, expected))
        assert_close(*gradients, atol=0, rtol=0)


@TYPES
@pytest.mark.parametrize("count", [1, 2, 33])
@pytest.mark.parametrize("outputs", [6, 18 * 51])
def test_affine_is_a_linear_layer_even_on_half_of_a_dueling_networks_units(outputs, count, dtype):
    leaves = hidden, weight, bias = [
        small_integers(*shape) for shape in ((count, 1024), (outputs, 512), (outputs,))
    ]
    found = affine(hidden.to(dtype)[:, 512:], weight, bias)
    assert_same_values_and_gradients(found, F.linear(hidden[:, 512:], weight, bias), leaves)


@TYPES
@pytest.mark.parametrize("count", [1, 3])
def test_convolving_is_a_convolution_and_a_relu(count, dtype):
    leaves = [small_integers(*shape) for shape in ((count, 8, 9, 12), (5, 8, 3, 2), (5,))]
    found = convolve_and_rectify(*(leaf.to(dtype) for leaf in leaves), Geometry((2, 1), (1, 3), (1, 4)))
    expected = F.conv2d(*leaves, stride=(2, 1), padding=(1, 3), dilation=(1, 4)).relu()
    assert_same_values_and_gradients(found, expected, leaves)
