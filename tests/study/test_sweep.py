import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from dqn.cli import train
from dqn.runs.folder import RunFolder
from dqn.runs.state import SavedState
from dqn.study import slurm
from dqn.study.slots import Slot, share_out
from dqn.study.sweep import list_runs
from tests.commands import contents, exit_status, read_csv, start, step_of, wait_until
from tests.worlds import SMALL_ATARI, as_arguments

SWEEP = ["sweep", "--games", "pong", "--seeds", "0", "1", *as_arguments(SMALL_ATARI), "--final-episodes=2"]
GB = 10**9


def folders():
    return sorted(Path("runs").glob("pong-*"))


@pytest.mark.parametrize(
    ("name", "count"), [("paper2013", 7), ("paper2015", 49), ("atari57", 57), ("atari5", 5)]
)
def test_the_named_sets(name, count):
    assert len(list_runs([name], [], [], {})) == count


def test_games_times_seeds_times_values_each_once():
    runs = list_runs(
        ["pong,", "Pong", "Q*bert"], ["0-1", "1"], ["target-period=0,10k,10000"], {"steps": "1k"}
    )
    assert [run.name for run in runs] == [
        f"{game}-dqn2015{change}-seed{seed}"
        for seed in (0, 1)
        for change in ("-target-period=0", "")
        for game in ("pong", "qbert")
    ]


def test_a_varied_run_option_gets_folders_of_its_own():
    names = [run.name for run in list_runs(["pong"], [], ["precision=fp32,bf16"], {})]
    assert names == ["pong-dqn2015-precision=fp32-seed0", "pong-dqn2015-precision=bf16-seed0"]


def test_a_runs_command_means_the_same_run(monkeypatch):
    flags = {"max_pool": False, "stop_at_score": "-1e-5", "name": "-x", "runs_root": "my runs"}
    (run,) = list_runs(["pong"], ["7"], ["double=true"], flags)
    received = {}
    monkeypatch.setattr("dqn.training.train", received.update)
    train.main(run.command()[4:])
    assert train.plan_run(received).folder.path == run.folder.path.absolute()
    assert train.plan_run(received).options.stop_at_score == -1e-5


def test_slots_follow_cores_and_memory():
    assert share_out(2 * GB, 9, [4, 5], 20 * GB, {}) == [Slot(None, [4]), Slot(None, [5])]
    assert share_out(7 * GB, 9, range(8), 17 * GB, {}) == [Slot(None, [0, 1, 2, 3]), Slot(None, [4, 5, 6, 7])]
    assert share_out(GB, 1, [0, 1], 20 * GB, {}) == [Slot(None, [0, 1])]
    assert share_out(GB, 1, [0, 1], 20 * GB, {}, threads=1) == [Slot(None, [0])]
    assert len(share_out(GB, 9, range(8), 99 * GB, {}, threads=4)) == 2
    assert len(share_out(30 * GB, 9, [0, 1], 20 * GB, {})) == 1
    assert len(share_out(GB, 9, [0, 1], 20 * GB, {}, jobs=5)) == 5


def test_slots_are_spread_over_the_cards_as_far_as_their_memory_goes():
    slots = share_out(7 * GB, 9, range(32), 99 * GB, {"cuda:0": 24 * GB, "cuda:1": 12 * GB})
    assert [slot.device for slot in slots] == ["cuda:0", "cuda:1", "cuda:0"]


def test_a_dry_run_lists_memory_and_writes_nothing(capsys):
    assert exit_status("sweep", "--games", "atari5", "--dry-run") == 0
    assert capsys.readouterr().out.count("7.9 GB") == 5
    assert not list(Path().iterdir())


def test_a_failure_stops_no_other_run_and_a_repeat_does_only_what_is_left(capsys):
    first, second = (run.folder.path for run in list_runs(["pong"], ["0", "1"], [], SMALL_ATARI))
    first.mkdir(parents=True)
    (first / "notes.txt").write_text("in the way")
    assert exit_status(*SWEEP, "--steps=60") == 1
    assert f"{first.name} failed; its log is runs/logs/{first.name}.log" in capsys.readouterr().err
    rows = read_csv(second / "evaluations.csv")
    assert [row["agent"] for row in rows if row["purpose"] == "final"] == ["last", "last", "best", "best"]

    (first / "notes.txt").unlink()
    before = contents(second)
    with RunFolder(first).locked():
        assert exit_status(*SWEEP, "--steps=60") == 0
    assert "running elsewhere" in capsys.readouterr().out
    assert exit_status(*SWEEP, "--steps=60") == 0
    assert "2 runs, 1 to train" in capsys.readouterr().out
    assert (step_of(first), contents(second)) == (60, before)
    assert exit_status("report", "runs") == 0
    assert [(row["agent"], row["seeds"]) for row in read_csv("report/scores.csv")] == [
        ("last", "2"),
        ("best", "2"),
    ]


def test_ctrl_c_saves_every_run_and_leaves_no_process():
    sweep = start(*SWEEP, "--steps=1M", "--replay-capacity=1k", "--jobs=2", start_new_session=True)
    wait_until(lambda: len(folders()) == 2 and all(map(step_of, folders())), sweep)
    children = psutil.Process(sweep.pid).children(recursive=True)
    os.killpg(sweep.pid, signal.SIGINT)  # As a terminal does.
    assert "2 interrupted" in sweep.communicate()[0]
    assert (sweep.returncode, len(children)) == (130, 2)
    assert not any(child.is_running() for child in children)
    assert all(SavedState(RunFolder(path).state).step == step_of(path) for path in folders())


@pytest.mark.parametrize(
    ("number", "preempt_time", "requeued"),
    [(signal.SIGUSR1, "None", True), (signal.SIGTERM, "2030-01-01", True), (signal.SIGTERM, "None", False)],
    ids=["time limit", "pre-emption", "scancel"],
)
def test_the_job_script_lets_the_run_save_and_then_requeues(number, preempt_time, requeued, monkeypatch):
    stubs = {
        "trainer": 'trap "sleep 0.2; echo saved; exit 143" TERM; '
        'printf "%s\\n" "$@"; while :; do sleep 0.05; done',
        "scontrol": f'echo "$@" >> calls; echo " PreemptTime={preempt_time}"',
    }
    for name, text in stubs.items():
        Path(name).write_text(f"#!/bin/bash\n{text}\n")
        Path(name).chmod(0o755)
    monkeypatch.setattr(sys, "executable", "trainer")
    runs = list_runs(["pong"], ["0", "1"], [], {"runs_root": "it's $(mine)"})
    log = runs[1].log
    log.parent.mkdir(parents=True)
    variables = {"PATH": f"{Path.cwd()}:{os.defpath}", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "1"}
    job = subprocess.Popen(["bash", "-c", slurm.job_script(runs)], env=variables)
    wait_until(lambda: log.exists() and log.read_text(), job)
    job.send_signal(number)
    assert job.wait() == 143
    assert log.read_text().splitlines() == [*runs[1].command()[1:], "saved"]
    assert ("requeue 7_1" in Path("calls").read_text()) == requeued


def test_the_job_script_asks_for_what_the_runs_need():
    script = slurm.job_script(list_runs(["atari5"], [], [], {"device": "cuda"}), jobs=2)
    options = dict(
        shlex.split(line)[1].partition("=")[::2] for line in script.splitlines() if "#SBATCH" in line
    )
    assert (options["--array"], options["--gres"], options["--requeue"]) == ("0-4%2", "gpu:1", "")
    assert 8_000 < int(options["--mem"].removesuffix("M")) < 12_000
