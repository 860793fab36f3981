"""Stepping in below autograd, where the backward pass is plain kernels like any others."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class KernelMode(TorchDispatchMode):
    """While it is entered, each operation goes through `compute`, unless it only takes a view."""

    def compute(self, operation: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it would import it, which takes a second.

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_untagged_view = operation is torch.ops.aten._unsafe_view.default
        if operation.is_view or torch.Tag.inplace_view in operation.tags or is_untagged_view:
            return operation(*args, **kwargs or {})
        return self.compute(operation, args, kwargs or {})
