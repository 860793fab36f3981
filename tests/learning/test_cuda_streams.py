"""Stand-in streams run the kernels on the CPU, in any order that their waits allow."""

import random
from collections import deque

import pytest
import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

from dqn.learning.cuda_graph import GraphEngine
from dqn.learning.cuda_streams import Spreading
from dqn.learning.dispatch import KernelMode
from dqn.presets import PRESETS, configure
from tests.worlds import EXTENSIONS, run_to, tiny_trainer


class Stream:
    """Its queue holds kernels, and waits: (another stream, how much of that one's queue must be done)."""

    def __init__(self, card):
        self.card, self.queue = card, []

    def __enter__(self):
        self.card.current = self

    def __exit__(self, *_):
        self.card.current = None

    def record_event(self):
        return self, len(self.queue)

    def wait_event(self, event):
        self.queue.append(event)

    def wait_stream(self, other):
        self.wait_event(other.record_event())


class Card(KernelMode):
    """Captures a function as a CUDA graph would, and replays it in a new order each time."""

    def __init__(self, function, streams):
        super().__init__()
        self.streams, self.rng = [Stream(self) for _ in range(streams)], random.Random(0)
        with self, Spreading(self.streams):
            self.result = function()

    def compute(self, operation, args, kwargs):
        result = operation(*args, **kwargs)
        # Aliases, so that neither autograd nor a later in-place view changes what is replayed.
        args, kwargs, outputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs, result))

        def kernel():
            for output, value in zip(*map(tree_leaves, (outputs, operation(*args, **kwargs))), strict=True):
                if output is not None:
                    output.copy_(value)

        self.current.queue.append(kernel)
        return result

    def steps(self):
        """Yields the streams that can go on; each is a function that runs its next kernel."""
        left = {stream: deque(stream.queue) for stream in self.streams}
        while left[self.streams[0]]:
            waits = [queue for queue in left.values() if queue and not callable(queue[0])]
            over = [
                queue for queue in waits if len(queue[0][0].queue) - len(left[queue[0][0]]) >= queue[0][1]
            ]
            for queue in over:
                queue.popleft()
            if not over:
                yield [queue for queue in left.values() if queue and callable(queue[0])]

    @torch.no_grad()
    def __call__(self):
        haste = self.rng.choice([0, -1, None])  # A stream that runs far ahead finds other races than chance.
        for ready in self.steps():
            (self.rng.choice(ready) if haste is None else ready[haste]).popleft()()
        return self.result.clone()

    def depth(self):
        """The kernels in the longest chain."""
        return sum(all(queue.popleft() for queue in ready) for ready in self.steps())


def assert_trains_like_the_plain_path(streams, **flags):
    flags = {"batch_size": 2, "epsilon_final": 0.2, "target_period": 8, "cpu_graph": False} | flags
    learners = []
    for spread in (False, True):
        trainer, rounds = tiny_trainer(torso=None, **flags)
        if spread:
            frames = trainer.replay.frames
            trainer.engine = GraphEngine(trainer.learner, frames, False, lambda run: Card(run, streams))
        run_to(124, trainer, rounds)
        learners.append(trainer.learner.tensors())
    assert_close(*learners, atol=0, rtol=0)


@pytest.mark.parametrize("flags", EXTENSIONS.values(), ids=EXTENSIONS)
def test_every_extension_trains_the_same_in_any_order(flags):
    assert_trains_like_the_plain_path(8, **flags, network="small")


@pytest.mark.parametrize("streams", [3, 64])
@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_trains_the_same_in_any_order(preset, streams):
    assert_trains_like_the_plain_path(
        streams, preset=preset, optimizer=configure("pong", preset)[0].optimizer
    )


def test_a_write_waits_for_earlier_reads_through_any_view():
    table = torch.zeros(2)

    def function():
        before = (table[:1] + 1) * table[1:]
        table.add_(1)
        return before + table

    card = Card(function, streams=4)
    assert [card().tolist() for _ in range(12)] == [[(n + 1) * n + n + 1] * 2 for n in range(1, 13)]


def test_independent_kernels_do_not_wait_for_each_other():
    start, weights = torch.ones(2), [torch.ones(2) for _ in range(3)]

    def function():
        branches = [start.exp().sin() for _ in weights]
        torch._foreach_add_(weights, branches)
        return torch.stack(weights)

    assert Card(function, streams=1).depth() == 10
    assert Card(function, streams=3).depth() == 4
