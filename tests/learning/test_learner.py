import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dqn.config import Settings
from dqn.learning.engine import Engine
from dqn.learning.learner import NOISES, Batch, Learner
from dqn.learning.networks import QNetwork
from dqn.presets import PRESETS, configure
from tests.worlds import EXTENSIONS, Stripes, run_to, state, tiny_trainer


def set_table(network, table):
    """Make the network a look-up table from the stripe's place to Q-values."""
    with torch.no_grad():
        network.dense.weight.copy_(torch.eye(4) / 2)
        network.output.weight.copy_(tensor(table).T)
        network.dense.bias.zero_()
        network.output.bias.zero_()


def paper_example(**flags):
    settings = Settings(dense_units=4, optimizer="sgd", learning_rate=1, **flags)
    learner = Learner(QNetwork(settings, 2, Stripes), settings, torch.float32)
    set_table(learner.target, [[0.0, 0], [3, 1], [8, 8], [0, 0]])
    set_table(learner.online, [[1.0, 2], [4, 6], [7, 7], [0, 0]])
    states = tensor(np.stack([state(0), state(1), state(2)]))
    # 0 → 1 by action 1, paying 1; and 1 → 2 by action 0, paying −1 and ending the game.
    fields = tensor([1, 0]), tensor([1.0, -1]), tensor([0.5, 0]), torch.ones(2), torch.zeros(1, NOISES, 0)
    return learner, Batch(states[:2], states[1:], *fields)


@pytest.mark.parametrize(
    ("flags", "first_target"),
    [({}, 1 + 0.5 * 3), ({"target_period": 0}, 1 + 0.5 * 6), ({"double": True}, 1 + 0.5 * 1)],
)
def test_targets_worked_out_on_paper(flags, first_target):
    learner, batch = paper_example(**flags)
    assert learner.targets(batch).tolist() == [[first_target], [-1]]


def test_munchausen_targets_worked_out_on_paper():
    learner, batch = paper_example(munchausen=True, munchausen_temperature=1, munchausen_scale=0.5)
    soft_value, first_log_policy = np.log(np.e**3 + np.e), np.log(0.5)
    expected = [1 + 0.5 * first_log_policy + 0.5 * soft_value, -1 + 0.5 * (3 - soft_value)]
    assert learner.targets(batch).flatten().tolist() == pytest.approx(expected)


def test_an_update_worked_out_on_paper():
    learner, batch = paper_example()
    assert learner.learn(batch).tolist() == [[0.5, -5]]
    assert learner.totals.tolist() == [(0.125 + 4.5) / 2, (2 + 4) / 2]
    # The error of −5 is clipped to −1, not to nothing.
    assert learner.online.output.bias.tolist() == [-1 / 2, 0.5 / 2]
    assert not learner.target.output.bias.any()


def test_the_actor_moves_part_of_the_way_to_the_new_weights():
    learner, batch = paper_example(average_steps=8)
    learner.actor.load_state_dict(learner.online.state_dict())
    learner.learn(batch)
    learner.average_into_actor(updates=1)
    # An update stands for 4 steps, and the biases went from 0 to −1/2 and 1/4.
    assert learner.actor.output.bias.tolist() == pytest.approx((1 - np.e**-0.5) * np.array([-1 / 2, 1 / 4]))


def test_importance_weights_scale_each_transitions_gradient():
    learner, batch = paper_example()
    learner.learn(batch._replace(weights=tensor([1, 0.25])))
    assert learner.online.output.bias.tolist() == [-0.25 / 2, 0.5 / 2]


def test_a_long_gradient_is_scaled_down():
    learner, batch = paper_example(max_grad_norm=0.1)
    before = torch.cat([weight.detach().flatten() for weight in learner.weights])
    learner.learn(batch)
    after = torch.cat([weight.detach().flatten() for weight in learner.weights])
    assert (after - before).norm() == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_grouped_and_staged_updates_equal_updates_one_by_one(flags):
    trainers = [tiny_trainer(**flags) for _ in range(2)]
    plain, staged = (trainer for trainer, _ in trainers)
    plain.engine.group = 1
    staged.engine = Engine(staged.learner, staged.replay.frames, stage_frames=True)
    assert staged.engine.group == 4
    for trainer, rounds in trainers:
        run_to(124, trainer, rounds)
    assert_close(plain.learner.tensors(), staged.learner.tensors(), atol=1e-4, rtol=1e-4)


class NoHostTensors(TorchDispatchMode):
    """What a CUDA graph can't hold: tensors on the host. The meta device itself refuses to give values."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        for leaf in tree_leaves((args, kwargs, result)):
            assert not isinstance(leaf, torch.Tensor) or leaf.is_meta, f"{function} touches the host"
        return result


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "flags", [*EXTENSIONS.values(), *({"preset": name} for name in PRESETS)], ids=[*EXTENSIONS, *PRESETS]
)
def test_acting_and_learning_never_touch_the_host(flags, dtype):
    settings, _ = configure("pong", **flags)
    if settings.optimizer == "adam":  # Its fused kernel doesn't run on the meta device.
        settings, _ = configure("pong", **flags, optimizer="sgd")
    with torch.device("meta"):
        learner = Learner(QNetwork(settings, 6), settings, dtype)
        engine = Engine(learner, torch.empty(99, 84, 84, dtype=torch.uint8))
        whole, real = torch.empty(2, 32, dtype=torch.int64), torch.empty(2, 32)
        indices, noise = whole.new_empty(2, 32, 2, 4), torch.empty(2, NOISES, learner.online.noise_size)
    with NoHostTensors():
        assert engine.learn_on(indices, whole, real, real, real, noise).shape == (2, 32)
        assert engine.act_on(engine.frames.new_empty(16, 4, 84, 84), noise[:1, 0]).shape == (16, 6)


def test_the_host_check_catches_a_host_tensor():
    with pytest.raises(AssertionError, match="touches the host"), NoHostTensors():
        torch.empty(3, device="meta") * torch.ones(())
