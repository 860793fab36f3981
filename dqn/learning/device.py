"""Choosing the device, the precision and the threads, and tuning the process for them."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from dqn.config import RunOptions
from dqn.errors import UserError
from dqn.machine import allowed_cores, allowed_memory, describe_bytes, processor_name

PROGRAM_BYTES = 800_000_000
"""Host memory that a CPU run takes beside its replay memory."""
CUDA_PROGRAM_BYTES = 2_500_000_000
"""An allowance for the same with CUDA's libraries loaded."""
GPU_RESERVE_BYTES = 1_500_000_000
"""GPU memory left free for the networks, the graphs and evaluation."""

_MOST_TORCH_THREADS = 8  # A batch of 32 can't keep more busy.


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    description: str
    precision: str  # fp32, bf16, or tf32
    torch_threads: int
    emulator_threads: int
    cuda_graph: bool
    cpu_graph: bool

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def place_frames(self, size: int) -> torch.device:
        """Where a replay memory of `size` bytes goes. One that fits nowhere is refused."""
        on_cuda = self.device.type == "cuda"
        if on_cuda and size + GPU_RESERVE_BYTES <= torch.cuda.mem_get_info(self.device)[0]:
            return self.device
        check_host_memory(size, CUDA_PROGRAM_BYTES if on_cuda else PROGRAM_BYTES)
        return torch.device("cpu")

    @contextmanager
    def tuned(self) -> Iterator[None]:
        """Set the process up for training, and put PyTorch's settings back afterwards."""
        _keep_freed_memory()
        with ExitStack() as stack:
            # Dead units' running means decay into subnormal numbers, which many processors are slow at.
            torch.set_flush_denormal(True)
            stack.callback(torch.set_flush_denormal, False)
            stack.enter_context(arithmetic(self.torch_threads, tf32=self.precision != "fp32"))
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
            yield


def check_host_memory(replay_bytes: int, program_bytes: int = PROGRAM_BYTES) -> None:
    needed, allowed = replay_bytes + program_bytes, allowed_memory()
    if needed > allowed:
        raise UserError(
            f"A run needs {describe_bytes(needed)} of memory, {describe_bytes(replay_bytes)} of it for "
            f"replay, and only {describe_bytes(allowed)} is available. Lower --replay-capacity."
        )


def choose_hardware(options: RunOptions) -> Hardware:
    device, description = choose_device(options.device)
    cores = min(options.threads, allowed_cores()) or allowed_cores()
    precision = options.precision
    if precision == "auto":
        cpu_choice = "bf16" if _has_native_bf16() else "fp32"
        precision = {"cpu": cpu_choice, "cuda": "tf32", "mps": "fp32"}[device.type]
    if device.type != "cpu":
        torch_threads, emulator_threads = 1, cores
    elif cores <= 3:
        torch_threads = emulator_threads = cores  # Too few to keep one for the emulators alone.
    else:
        torch_threads = min(_MOST_TORCH_THREADS, cores * 3 // 4)
        emulator_threads = cores - torch_threads
    cuda_graph = options.cuda_graph and device.type == "cuda"
    cpu_graph = options.cpu_graph and device.type == "cpu"
    return Hardware(device, description, precision, torch_threads, emulator_threads, cuda_graph, cpu_graph)


def choose_device(name: str) -> tuple[torch.device, str]:
    """The device, and words on what it is. If `auto` ends on the CPU, they say why."""
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UserError(f"--device is auto, cpu, mps, cuda or cuda:N, not {name!r}.")
    if name == "cpu":
        return torch.device("cpu"), f"cpu ({processor_name()})"
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("--device mps needs a Mac with Apple silicon. Use --device cpu.")
        return torch.device("mps"), "mps"
    if not torch.cuda.is_available():
        why = "no CUDA card is visible" if torch.version.cuda else "this build of PyTorch has no CUDA"
        if name == "auto":
            return torch.device("cpu"), f"cpu ({processor_name()}), because {why}"
        raise UserError(f"--device {name} can't be used: {why}. Mend that, or use --device cpu.")
    index = int(name.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise UserError(f"There is no {name}: the last visible card is cuda:{torch.cuda.device_count() - 1}.")
    return torch.device("cuda", index), f"cuda:{index} ({torch.cuda.get_device_name(index)})"


@contextmanager
def arithmetic(threads: int | None = None, tf32: bool = False) -> Iterator[None]:
    """Use so many PyTorch threads, and on CUDA either TF32 or true fp32, which cuDNN gives only if asked."""
    with ExitStack() as stack:
        if threads:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        for backend in (torch.backends.cuda.matmul, torch.backends.cudnn.conv):  # type: ignore[attr-defined]
            stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "tf32" if tf32 else "ieee"
        yield


def _has_native_bf16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def _keep_freed_memory() -> None:
    """By default glibc gives each update's tensors back to the system, and faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 * 2**20)
        libc.mallopt(trim_threshold, 256 * 2**20)
