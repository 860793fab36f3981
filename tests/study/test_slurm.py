"""Against a real one-node Slurm. `make test-slurm` runs this as root, in a network namespace of its own."""

import os
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from dqn.runs.folder import RunFolder
from tests.commands import assert_one_history, exit_status, read_csv, step_of, wait_until
from tests.worlds import SMALL_ATARI, as_arguments

pytestmark = pytest.mark.slurm

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000 State=UNKNOWN
PartitionName=normal Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""


def call(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def cluster(tmp_path_factory, monkeypatch):
    assert list(psutil.net_if_addrs()) == ["lo"], "Run this through `make test-slurm`."
    home = tmp_path_factory.mktemp("slurm")
    (home / "slurm.conf").write_text(CONFIG.format(host=socket.gethostname().partition(".")[0], home=home))
    monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))
    (home / "munge.key").write_bytes(os.urandom(128))
    (home / "munge.key").chmod(0o600)
    files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
    daemons = [
        subprocess.Popen(["munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files])
    ]
    try:
        wait_until((home / "munge.socket").exists)
        daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
        wait_until(lambda: "idle" in call("sinfo"), pause=1)
        yield
        call("scancel", "--me")
        wait_until(lambda: not call("squeue", "--noheader"), pause=1)
    finally:
        for daemon in reversed(daemons):
            daemon.terminate()
            daemon.wait()


def test_a_sweep_survives_its_time_limit_and_pre_emption_and_starts_nothing_twice(cluster, capsys):
    flags = [
        "--games=pong",
        *as_arguments(SMALL_ATARI),
        "--replay-capacity=1k",
        "--final-episodes=1",
        "--slurm",
    ]
    endless = ["sweep", *flags, "--steps=100M", "--", "--time=3", "--comment=passed through"]
    assert exit_status(*endless) == exit_status(*endless) == 0
    assert capsys.readouterr().out.count("Submitted") == 1
    (job,) = call("squeue", "--noheader", "--array", "--format=%i").split()
    assert "passed through" in call("scontrol", "show", "job", job)
    wait_until(lambda: list(Path("runs").glob("pong-*")))
    folder = RunFolder(*Path("runs").glob("pong-*"))

    def continues_after_a_requeue():
        wait_until(
            lambda: "PENDING" in call("squeue", "--noheader", "--format=%T", "-j", job), pause=1, patience=180
        )
        status = folder.read_status()
        assert status.state == "interrupted"
        time.sleep(2)  # Slurm refuses a restart within the second of the requeue.
        call("scontrol", "update", f"JobId={job}", "StartTime=now")  # It would otherwise wait two minutes.
        wait_until(lambda: step_of(folder.path) > status.step, pause=0.2, patience=240)
        assert folder.read_config().starts[-1]["step"] == status.step

    continues_after_a_requeue()  # The time limit nears by itself.
    call("sbatch", "--partition=urgent", "--cpus-per-task=2", "--mem=10M", "--wrap=true")
    continues_after_a_requeue()

    call("scancel", job)
    wait_until(lambda: not call("squeue", "--noheader"), pause=1)
    assert folder.read_status().state == "interrupted"
    ending = ["sweep", *flags, f"--steps={step_of(folder.path) + 100}"]
    assert exit_status(*ending) == 0
    wait_until(lambda: not call("squeue", "--noheader"), pause=1)
    capsys.readouterr()
    assert exit_status(*ending) == 0
    assert "1 finished" in capsys.readouterr().out
    assert read_csv(folder.evaluations)[-1]["purpose"] == "final"
    assert_one_history(folder.path)


def test_a_failed_job_is_named_with_its_log(cluster, capsys):
    command = ["sweep", "--games=pong", "--steps=100", "--slurm", "--", "--mem=100M"]
    assert exit_status(*command) == 0
    wait_until(lambda: not call("squeue", "--noheader"), pause=1)
    assert exit_status(*command) == 1
    assert "runs/logs/pong-dqn2015-seed0.log" in capsys.readouterr().err
