"""Acting and learning as recorded lists of kernels, the CPU's counterpart of CUDA graphs.

Most operations in an update only take views or keep autograd's books, and all cores but one wait for them.
A replay calls just the kernels that compute. They are the same ones, so the results agree bit for bit.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, fx
from torch.utils._python_dispatch import TorchDispatchMode

from dqn.learning.engine import Engine
from dqn.learning.learner import Learner

_DEPENDS_ON_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class RecordingEngine(Engine):
    def __init__(self, learner: Learner, frames: Tensor, stage_frames: bool = False) -> None:
        super().__init__(learner, frames, stage_frames)
        self._recordings = Recordings()

    def run(self, function: Callable[..., Tensor], *arrays: np.ndarray) -> Tensor:
        return self._recordings.run(function, *arrays)


class Recordings:
    """Records the first call of each function and size, and replays it for all later ones.

    Beside its inputs, a function may use tensors that change only in place, and numbers that never change.
    One that reads a value with `.item()`, or branches on one, is simply called every time.
    """

    def __init__(self) -> None:
        self._replays: dict[tuple[str, int], Callable[..., Tensor]] = {}

    def run(self, function: Callable[..., Tensor], *arrays: np.ndarray) -> Tensor:
        inputs = [torch.from_numpy(np.ascontiguousarray(array)) for array in arrays]
        key = function.__name__, len(arrays[0])
        if key in self._replays:
            return self._replays[key](*inputs)
        with _Recorder(inputs) as recorder:
            result = function(*inputs)
        self._replays[key] = function if recorder.reads_values else recorder.finish(result)
        return result


class _Layout(NamedTuple):
    dtype: torch.dtype
    size: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, tensor: Tensor) -> _Layout:
        return cls(tensor.dtype, tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))


class _Recorder(TorchDispatchMode):
    """Sees each operation below autograd, the backward pass's too, and knows tensors by their memory."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        super().__init__()
        self.reads_values = False
        self._graph = fx.Graph()
        self._makers: WeakKeyDictionary[torch.UntypedStorage, tuple[fx.Node, _Layout]] = WeakKeyDictionary()
        self._constants: list[Any] = []
        self._inputs = [self._graph.placeholder(f"input_{index}") for index in range(len(inputs))]
        for tensor, node in zip(inputs, self._inputs, strict=True):
            self._note(tensor, node)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it would import it, which takes a second.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.reads_values |= not _DEPENDS_ON_VALUES.isdisjoint(operation.tags)
        if _only_views(operation):
            return operation(*args, **kwargs)
        positional, named = fx.node.map_aggregate((args, kwargs), self._refer)
        node = self._graph.call_function(operator.call, (self._constant(operation.op), *positional), named)
        result = operation(*args, **kwargs)
        self._note(result, node)
        return result

    def finish(self, result: Tensor) -> Callable[..., Tensor]:
        self._graph.output(self._refer(result))
        return torch.inference_mode()(partial(fx.GraphModule({}, self._graph).forward, *self._constants))

    def _note(self, result: Any, node: fx.Node) -> None:
        if isinstance(result, Tensor):
            self._makers[result.untyped_storage()] = node, _Layout.of(result)
        elif isinstance(result, tuple | list):
            for index, part in enumerate(result):
                self._note(part, self._graph.call_function(operator.getitem, (node, index)))

    def _refer(self, argument: Any) -> Any:
        """How the replay gets this argument. Any chain of views becomes a single one."""
        if not isinstance(argument, Tensor):
            return argument
        if argument.untyped_storage() not in self._makers:
            return self._constant(argument.detach())  # Weights, frames, the optimiser's state.
        (node, made), wanted = self._makers[argument.untyped_storage()], _Layout.of(argument)
        if wanted.dtype != made.dtype:
            return self._graph.call_function(_reinterpret, (node, *wanted))
        return node if wanted == made else self._graph.call_method("as_strided", (node, *wanted[1:]))

    def _constant(self, value: Any) -> fx.Node:
        """Constants are the replay's first arguments, which spares it every look-up."""
        self._constants.append(value)
        with self._graph.inserting_before(self._inputs[0]):
            return self._graph.placeholder(f"constant_{len(self._constants)}")


def _only_views(operation: Any) -> bool:
    is_untagged_view = operation is torch.ops.aten._unsafe_view.default
    return operation.is_view or torch.Tag.inplace_view in operation.tags or is_untagged_view


def _reinterpret(
    tensor: Tensor, dtype: torch.dtype, size: tuple[int, ...], stride: tuple[int, ...], offset: int
) -> Tensor:
    return torch.empty(0, dtype=dtype).set_(tensor.untyped_storage(), offset, size, stride)
