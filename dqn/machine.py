"""The cores and memory that this process is allowed, which may be far less than the machine has."""

import math
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def allowed_cores() -> int:
    """Heeds `taskset`, Slurm and a container's CPU quota."""
    cores = os.process_cpu_count() or 1
    for words in _cgroup_values("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        if words[0].isdigit():
            cores = min(cores, math.ceil(int(words[0]) / int(words[1])))
    return cores


def allowed_memory() -> int:
    """Bytes that are free, within the limit of a container or a Slurm job."""
    limits = [psutil.virtual_memory().available]
    values = _cgroup_values("memory", ["memory.max"], ["memory.limit_in_bytes"])
    limits += [int(words[0]) for words in values if words[0].isdigit()]
    if slurm_megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        limits.append(slurm_megabytes * 2**20)
    return min(limits)


@contextmanager
def starting_patient_threads() -> Iterator[None]:
    """On Linux, threads started in here wait their turn for a core, and don't push aside their waker."""
    with ExitStack() as stack:
        with suppress(AttributeError, OSError):  # Other systems, and some sandboxes, have no such policy.
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                stack.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def processor_name() -> str:
    lines = _read(Path("/proc/cpuinfo")).splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def describe_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"


def _cgroup_values(controller: str, v2_files: list[str], v1_files: list[str]) -> list[list[str]]:
    """The words in these files, for our control group and each one above it."""
    values = []
    for line in _read(_CGROUP_MEMBERSHIP).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, files = (_CGROUP_ROOT / controller, v1_files) if controllers else (_CGROUP_ROOT, v2_files)
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            values.append(" ".join(_read(root / folder / name) for name in files).split())
    return [words for words in values if words]


def _read(path: Path) -> str:
    return path.read_text() if os.access(path, os.R_OK) else ""
