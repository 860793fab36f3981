import os

import pytest

from dqn import machine


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.delenv("SLURM_MEM_PER_NODE", raising=False)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return write


def test_a_parent_groups_limits_count(cgroups):
    cgroups(
        {
            "membership": "0::/job/step",
            "job/step/memory.max": "max",
            "job/step/cpu.max": "max 100000",
            "job/memory.max": "5000000",
            "job/cpu.max": "250000 100000",
        }
    )
    assert (machine.allowed_memory(), machine.allowed_cores()) == (5_000_000, 3)


def test_first_generation_groups_count(cgroups):
    cgroups(
        {
            "membership": "4:memory:/job\n2:cpu,cpuacct:/\n1:pids:/",
            "memory/job/memory.limit_in_bytes": "7000000",
            "cpu/cpu.cfs_quota_us": "-1",
            "cpu/cpu.cfs_period_us": "100000",
        }
    )
    assert (machine.allowed_memory(), machine.allowed_cores()) == (7_000_000, 64)


def test_a_slurm_jobs_memory_counts_without_groups(cgroups, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "3")
    assert machine.allowed_memory() == 3 * 2**20
