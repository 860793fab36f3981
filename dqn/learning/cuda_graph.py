"""Acting and learning as CUDA graphs, since launching an update's kernels costs more than running them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from dqn.config import SIZE, STACK
from dqn.errors import RunError
from dqn.learning.engine import Engine
from dqn.learning.learner import NOISES, Learner

Capture = Callable[[Callable[[], Tensor]], Callable[[], Tensor]]

_TOLERANCE = 0.05  # cuDNN's sums differ from run to run; a wrong graph is off by about 1.
_TRIALS = 3
_TRIAL_FRAMES = 64
_ALIGNMENT = 64
_ADVICE = "Run again with --no-cuda-graph, which is slower but computes the same."


def capture_graph(function: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Record the function's kernels, and return a function that launches them all. This runs it, too."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), _timing_convolutions():
        for _ in range(3):  # Lets cuDNN choose its kernels and allocate, which capture forbids.
            function()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = function()

    def replay() -> Tensor:
        graph.replay()
        return result.clone()  # The next replay overwrites `result`.

    return replay


@contextmanager
def _timing_convolutions() -> Iterator[None]:
    """cuDNN tries its kernels on each new shape and remembers the best. Only a graph repays that time."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


class FixedInputs:
    """Tensors at fixed addresses on a device, all refilled by one copy from pinned memory."""

    def __init__(self, examples: Sequence[np.ndarray], device: torch.device) -> None:
        starts = np.cumsum([0, *(-(-array.nbytes // _ALIGNMENT) * _ALIGNMENT for array in examples)]).tolist()
        self._host = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._block = torch.empty_like(self._host, device=device, pin_memory=False)
        self._copied = torch.get_device_module(device).Event()

        def views(block: Tensor) -> list[Tensor]:
            return [
                block[start : start + array.nbytes].view(torch.from_numpy(array).dtype).view(array.shape)
                for start, array in zip(starts, examples, strict=False)
            ]

        self._arrays = [view.numpy() for view in views(self._host)]
        self.tensors = views(self._block)
        self.fill(examples)

    def fill(self, arrays: Sequence[np.ndarray]) -> None:
        self._copied.synchronize()  # The last copy may still be reading the pinned block.
        for pinned, array in zip(self._arrays, arrays, strict=True):
            pinned[...] = array
        self._block.copy_(self._host, non_blocking=True)
        self._copied.record()


class GraphEngine(Engine):
    """Captures its graphs when made, and proves them against the plain path. The learner is left as found."""

    def __init__(
        self, learner: Learner, frames: Tensor, stage_frames: bool = False, capture: Capture = capture_graph
    ) -> None:
        super().__init__(learner, frames, stage_frames)
        self._graphs: dict[tuple[str, int], tuple[FixedInputs, Callable[[], Tensor]]] = {}
        self._rng = np.random.default_rng(0)
        self._trial_frames = self.frames[:_TRIAL_FRAMES]
        kept_state, kept_frames = self._snapshot(), self._trial_frames.clone()
        self._trial_frames.copy_(torch.from_numpy(self._pictures(len(kept_frames))))
        self._add(capture, self.act_on, self._acting_inputs)
        for count in sorted({1, self.group}):
            self._add(capture, self.learn_on, lambda count=count: self._learning_inputs(count))  # type: ignore[misc]
        learner.restore(kept_state)
        self._trial_frames.copy_(kept_frames)

    def run(self, function: Callable[..., Tensor], *arrays: np.ndarray) -> Tensor:
        inputs, replay = self._graphs[function.__name__, len(arrays[0])]
        inputs.fill(arrays)
        return replay()

    def _add(
        self, capture: Capture, function: Callable[..., Tensor], make_inputs: Callable[[], list[np.ndarray]]
    ) -> None:
        examples, start = make_inputs(), self._snapshot()
        inputs = FixedInputs(examples, self.device)
        try:
            replay = capture(lambda: function(*inputs.tensors))
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise RunError(f"Capturing a CUDA graph failed ({cause}). {_ADVICE}") from error
        self._graphs[function.__name__, len(examples[0])] = inputs, replay
        self.learner.restore(start)
        for _ in range(_TRIALS):
            self._compare(function, make_inputs())
            self._shift_weights()
        self.learner.restore(start)

    def _compare(self, function: Callable[..., Tensor], arrays: list[np.ndarray]) -> None:
        start, first_weights = self._snapshot(), self._flat_weights()
        plain = super().run(function, *arrays), self._flat_weights() - first_weights
        self.learner.restore(start)
        captured = self.run(function, *arrays), self._flat_weights() - first_weights
        for what, expected, found in zip(("outputs", "weight changes"), plain, captured, strict=True):
            gap, size = (found - expected).norm(), expected.norm()
            if not gap <= _TOLERANCE * size:
                raise RunError(f"A CUDA graph's {what} are {gap / size:.0%} off the plain ones. {_ADVICE}")

    @torch.no_grad()
    def _shift_weights(self) -> None:
        """One update moves the weights too little to expose a graph that holds on to old ones."""
        for network in dict.fromkeys([self.learner.online, self.learner.actor]):
            bias = network.output.bias
            bias.add_(torch.from_numpy(self._normal(len(bias))).to(self.device))
        self.learner.copy_to_target()

    def _snapshot(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.learner.tensors().items()}

    def _flat_weights(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.learner.weights])

    def _acting_inputs(self) -> list[np.ndarray]:
        return [
            self._pictures(self.learner.settings.envs, STACK),
            self._normal(1, self.learner.online.noise_size),
        ]

    def _learning_inputs(self, count: int) -> list[np.ndarray]:
        rng, network, shape = self._rng, self.learner.online, (count, self.learner.settings.batch_size)
        return [
            rng.integers(len(self._trial_frames), size=(*shape, 2, STACK)),
            rng.integers(network.action_count, size=shape),
            self._normal(*shape) / 2,
            rng.random(shape, np.float32),
            rng.random(shape, np.float32),
            self._normal(count, NOISES, network.noise_size),
        ]

    def _pictures(self, *shape: int) -> np.ndarray:
        return self._rng.integers(256, size=(*shape, SIZE, SIZE), dtype=np.uint8)

    def _normal(self, *shape: int) -> np.ndarray:
        return self._rng.standard_normal(shape, np.float32)
