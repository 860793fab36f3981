"""Spreads kernels over CUDA streams, so that in a graph each waits only for those that it depends on.

A batch of 32 leaves most of a card idle. So a layer's gradients and its optimiser step run beside the
rest of the backward pass, and the target network beside the online one.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage
from torch.utils._pytree import tree_leaves

from dqn.learning.dispatch import KernelMode

aten = torch.ops.aten


class _Launch(NamedTuple):
    number: int  # in the order of the program
    lane: int  # the index of its stream
    finished: Any  # an event
    covers: list[int]  # for each lane, the number of the last launch that has finished when this one has


class Spreading(KernelMode):
    """Runs between the work before and after it on the first stream. It knows tensors by their memory.

    It holds on to all that memory, as the allocator would hand it out while another stream still reads it.
    """

    def __init__(self, streams: Sequence[Any]) -> None:
        super().__init__()
        self._streams = streams
        self._count = 0
        self._latest = [_Launch(0, lane, None, [0] * len(streams)) for lane in range(len(streams))]
        self._writers: dict[UntypedStorage, _Launch] = {}
        self._readers: defaultdict[UntypedStorage, list[_Launch]] = defaultdict(list)

    def __enter__(self) -> "Spreading":
        for stream in self._streams[1:]:
            stream.wait_stream(self._streams[0])
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)
        for stream in self._streams[1:]:
            self._streams[0].wait_stream(stream)

    def compute(self, operation: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Operations that bundle independent kernels are taken apart."""
        if operation is aten.convolution_backward.default:
            *shared, wanted = args
            masks = [[part == each for each in range(3)] for part in range(3)]
            return tuple(
                self._launch(operation, [*shared, mask], kwargs)[part] if wanted[part] else None
                for part, mask in enumerate(masks)
            )
        if operation.__name__.startswith(("_foreach_", "_fused_adam_")):
            results: list[Tensor] = []
            for index in range(len(args[0])):
                own = [arg[index : index + 1] if isinstance(arg, list) else arg for arg in args]
                results += self._launch(operation, own, kwargs) or []
            return results or None
        return self._launch(operation, args, kwargs)

    def _launch(self, operation: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        reads, writes = _memory_of((args, kwargs)), _memory_of(_written(operation, args, kwargs))
        needs = [self._writers[memory] for memory in reads if memory in self._writers]
        needs += [reader for memory in writes for reader in self._readers[memory]]
        previous = self._best_to_follow(needs)
        stream, covers = self._streams[previous.lane], list(previous.covers)
        for need in sorted(needs, key=lambda need: -need.number):
            if need.number > covers[need.lane]:
                stream.wait_event(need.finished)
                covers = list(map(max, covers, need.covers))
        with stream:
            result = operation(*args, **kwargs)
        self._count = covers[previous.lane] = self._count + 1
        launch = self._latest[previous.lane] = _Launch(
            self._count, previous.lane, stream.record_event(), covers
        )
        for memory in reads:
            self._readers[memory].append(launch)
        for memory in writes | _memory_of(result):
            self._writers[memory], self._readers[memory] = launch, []
        return result

    def _best_to_follow(self, needs: list[_Launch]) -> _Launch:
        """Of the lanes' last launches: the newest that must be waited for anyway, or else the oldest."""
        awaited = [
            last
            for last in self._latest
            if last.number <= max((need.covers[last.lane] for need in needs), default=0)
        ]
        if awaited:
            return max(awaited, key=lambda last: last.number)
        return min(self._latest, key=lambda last: last.number)


def _written(operation: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    parameters = operation._schema.arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    return [given.get(each.name) for each in parameters if each.alias_info and each.alias_info.is_write]


def _memory_of(values: Any) -> set[UntypedStorage]:
    return {leaf.untyped_storage() for leaf in tree_leaves(values) if isinstance(leaf, Tensor)}
