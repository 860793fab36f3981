"""How many runs fit on this machine at once, and which cores and card each gets."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import torch

from dqn.learning.device import CUDA_PROGRAM_BYTES, GPU_RESERVE_BYTES, PROGRAM_BYTES, choose_device
from dqn.machine import allowed_cores, allowed_memory

_CORES_FOR_A_GPU_RUN = 4  # With fewer, the card waits for the emulators.
_MOST_RUNS_ON_A_CARD = 4


class Slot(NamedTuple):
    device: str | None  # None leaves the choice to the run's own flags.
    cores: list[int]


def slots_here(replay_bytes: int, runs: int, device: str, threads: int, jobs: int | None) -> list[Slot]:
    chosen = choose_device(device)[0]
    indices = (
        [] if chosen.type != "cuda" else [chosen.index] if ":" in device else range(torch.cuda.device_count())
    )
    cards = {f"cuda:{index}": torch.cuda.get_device_properties(index).total_memory for index in indices}
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else range(allowed_cores())
    return share_out(replay_bytes, runs, cores[: allowed_cores()], allowed_memory(), cards, threads, jobs)


def share_out(
    replay_bytes: int,
    runs: int,
    cores: Sequence[int],
    memory: int,
    cards: dict[str, int],
    threads: int = 0,
    jobs: int | None = None,
) -> list[Slot]:
    """`cards` gives each GPU's bytes. On the CPU, a core each gets more done than cores shared."""
    devices: list[str | None] = [None]
    host_bytes, most = replay_bytes + PROGRAM_BYTES, len(cores) // (threads or 1)
    if cards:
        room = {name: size // (replay_bytes + GPU_RESERVE_BYTES) for name, size in cards.items()}
        devices = [
            name for turn in range(_MOST_RUNS_ON_A_CARD) for name in cards if turn < max(1, room[name])
        ]
        host_bytes = CUDA_PROGRAM_BYTES + (0 if min(room.values()) else replay_bytes)
        by_cores = max(min(len(cards), most), len(cores) // (threads or _CORES_FOR_A_GPU_RUN))
        most = min(len(devices), by_cores)
    count = min(runs, jobs or max(1, min(most, memory // host_bytes)))
    slots = []
    for index in range(count):
        share = cores[index * len(cores) // count : (index + 1) * len(cores) // count][: threads or None]
        slots.append(Slot(devices[index % len(devices)], list(share) if count <= len(cores) else []))
    return slots
