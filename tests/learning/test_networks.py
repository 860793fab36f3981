import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from dqn.config import Settings
from dqn.learning.layers import NoisyDense
from dqn.learning.networks import CONVOLUTIONS, QNetwork
from dqn.presets import configure


def random_states(count):
    return torch.randint(
        256, (count, 4, 84, 84), dtype=torch.uint8, generator=torch.Generator().manual_seed(0)
    )


STATES = random_states(3)


def textbook_features(network, pictures, strides, paddings):
    for layer, stride, padding in zip(network.torso, strides, paddings, strict=True):
        pictures = F.conv2d(F.pad(pictures, padding * 2), layer.weight, layer.bias, stride).relu()
    return pictures.permute(0, 2, 3, 1).flatten(1)


@pytest.mark.parametrize(
    ("preset", "strides", "paddings", "features", "weights"),
    [
        ("dqn2013", [4, 2], [(0, 0)] * 2, 2_592, 677_686),
        ("dqn2015", [4, 2, 1], [(0, 0)] * 3, 3_136, 1_687_206),
        ("dopamine", [4, 2, 1], [(2, 2), (1, 2), (1, 1)], 7_744, 4_046_502),
    ],
)
def test_values_and_gradients_match_the_textbook_network(preset, strides, paddings, features, weights):
    network = QNetwork(configure("pong", preset)[0], 6)
    hidden = F.linear(
        textbook_features(network, STATES / 255, strides, paddings), *network.dense.parameters()
    )
    expected, found = F.linear(hidden.relu(), *network.output.parameters()), network.q_values(STATES)
    assert_close(found, expected)
    assert_close(torch.no_grad()(network.q_values)(STATES), expected)  # This takes other kernels.
    parameters = list(network.parameters())
    assert_close(
        torch.autograd.grad(found.sum(), parameters), torch.autograd.grad(expected.sum(), parameters)
    )
    assert (network.dense.in_features, sum(weight.numel() for weight in parameters)) == (features, weights)


@pytest.mark.parametrize("strands", [2, 4, 8])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_woven_pictures_give_the_textbook_features_and_gradients(name, strands, monkeypatch):
    network, states = QNetwork(Settings(network=name), 6), random_states(8)
    monkeypatch.setattr("dqn.learning.layers.best_strands", lambda *_: strands)
    _, _, strides, paddings = zip(*CONVOLUTIONS[name], strict=True)
    found, expected = network.torso(states), textbook_features(network, states / 255, strides, paddings)
    assert_close(found, expected)
    # Random, so that pictures can't swap places unnoticed; zero at the kink, where rounding picks the slope.
    upstream = torch.randn_like(found) * (expected > 1e-5) / 100
    parameters = list(network.torso.parameters())
    assert_close(*(torch.autograd.grad(features, parameters, upstream) for features in (found, expected)))


@pytest.mark.parametrize("count", [1, 6, 32])
@pytest.mark.parametrize("preset", ["dqn2015", "dopamine", "rainbow", "fast"])
def test_bf16_gradients_point_the_way_that_fp32_ones_do(preset, count):
    network, states = QNetwork(configure("pong", preset)[0], 6), random_states(count)
    noise, upstream = torch.randn(1, network.noise_size), torch.randn(count, 6, network.head.size)
    gradients = []
    for dtype in (torch.float32, torch.bfloat16):
        network.compute_in(dtype)
        gradients.append(torch.autograd.grad(network(states, noise), list(network.parameters()), upstream))
    for exact, rounded in zip(*gradients, strict=True):
        assert (rounded - exact).norm() < 0.2 * exact.norm()  # Rounding flips some ReLUs.


def test_motion_gain_shows_the_changes_and_the_newest_frame():
    network = QNetwork(Settings(network="small", motion_gain=4), 6)
    frames = STATES / 255
    pictures = torch.cat([4 * (frames[:, 1:] - frames[:, :-1]), frames[:, 3:]], dim=1)
    expected = textbook_features(network, pictures, [4, 2, 1], [(0, 0)] * 3)
    assert_close(network.torso(STATES), expected)


def test_first_weights():
    def dense(init):
        return QNetwork(Settings(init=init), 6).dense.requires_grad_(False)

    assert dense("fan-in").weight.max() == pytest.approx(3136**-0.5, rel=1e-3)
    assert dense("fan-in").bias.min() == pytest.approx(-(3136**-0.5), rel=0.05)
    assert dense("xavier").weight.max() == pytest.approx((6 / (3136 + 512)) ** 0.5, rel=1e-3)
    assert dense("normal").weight.std() == pytest.approx(0.01, rel=0.01)
    assert dense("normal").bias.unique().tolist() == [pytest.approx(0.1)]


def test_dueling_adds_the_value_to_centred_advantages():
    network = QNetwork(Settings(dueling=True), 3).requires_grad_(False)
    for layer, bias in ((network.output, [1, 2, 6]), (network.value, [10])):
        layer.weight.zero_()
        layer.bias.copy_(torch.tensor(bias))
    assert network.q_values(STATES)[0].tolist() == [8, 9, 13]
    assert network.dense.out_features == 2 * 512


def test_a_noisy_layer_equals_one_with_noisy_weights():
    layer, inputs, noise = NoisyDense(5, 3), torch.randn(4, 5), torch.randn(2, 8)
    for part, (before, after) in enumerate(row.split([5, 3]) for row in noise.sign() * noise.abs().sqrt()):
        weight = layer.weight + layer.weight_spread * torch.outer(after, before)
        rows = slice(2 * part, 2 * part + 2)
        assert_close(
            layer(inputs, noise)[rows], F.linear(inputs[rows], weight, layer.bias + layer.bias_spread * after)
        )
    assert_close(layer(inputs), F.linear(inputs, layer.weight, layer.bias))
    assert layer.weight_spread.unique().tolist() == [pytest.approx(0.5 / 5**0.5)]


def test_bf16_still_tells_20_from_20_05():
    network = QNetwork(Settings(), 2).requires_grad_(False)
    network.output.bias.copy_(torch.tensor([20, 20.05]))
    assert_close(
        network.frozen_copy(torch.bfloat16).q_values(STATES), network.q_values(STATES), atol=2e-3, rtol=0
    )
