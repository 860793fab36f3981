"""Carrying a sweep out: here, on Slurm, or only on paper. No run is ever started twice."""

import shlex
import shutil
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from dqn.errors import Interrupted, RunError, UserError
from dqn.learning.device import PROGRAM_BYTES, check_host_memory
from dqn.machine import describe_bytes
from dqn.study import slurm
from dqn.study.board import Board
from dqn.study.local import run_locally
from dqn.study.slots import Slot, slots_here
from dqn.study.sweep import Run


def sweep_here(runs: list[Run], jobs: int | None) -> None:
    states, waiting = _survey(runs)
    slots = _slots(waiting, jobs)
    if slots and slots[0].device is None:
        check_host_memory(min(run.replay_bytes for run in waiting))
    print(
        f"{len(runs)} runs, {len(waiting)} to train, {len(slots)} at once. Logs: {runs[0].log.parent}",
        flush=True,
    )
    try:
        with closing(Board(runs, states)) as board:
            run_locally(waiting, slots, states, board.update)
    except Interrupted:
        print("Stopped. Repeat the command to continue.")
        raise
    _raise_failures([run for run in runs if states[run.name] == "failed"], "failed")
    print(f"For tables and plots:\n  dqn report {shlex.quote(str(runs[0].options.runs_root))} --out report")


def sweep_on_slurm(runs: list[Run], jobs: int | None, sbatch_options: list[str]) -> None:
    if not (shutil.which("sbatch") and shutil.which("squeue")):
        raise UserError("--slurm needs sbatch and squeue, which aren't here. Run this on a login node.")
    scripts = _scripts(runs)
    try:
        scripts.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Can't write to {scripts}: {error.strerror}. Choose another --runs-root.") from error
    with FileLock(scripts / ".lock"):  # Or two commands at once would both find the queue empty.
        states, waiting = _survey(runs)
        failed = [run for run in waiting if _last_try_failed(run)]
        if waiting:
            job, script = slurm.submit(waiting, scripts, jobs, sbatch_options)
            states |= {run.name: f"submitted (job {job}_{task})" for task, run in enumerate(waiting)}
            print(f"Submitted {len(waiting)} runs as job {job}: {script}")
            print("Repeat the command to see how they stand.")
    Board(runs, states).close()
    _raise_failures(failed, "failed last time, and went into the queue again")


def show_plan(runs: list[Run], on_slurm: bool, jobs: int | None) -> None:
    states, waiting = _survey(runs)
    width = max(len(run.name) for run in runs)
    for run in runs:
        memory = describe_bytes(run.replay_bytes + PROGRAM_BYTES)
        print(f"{run.name:<{width}}  {run.options.steps:>11,} steps  {memory:>8}  {states[run.name]}")
    at_once = "" if on_slurm else f", {len(_slots(waiting, jobs))} at once"
    print(f"{len(runs)} runs, {len(waiting)} to train{at_once}.")
    if on_slurm and waiting:
        print(f"\n{slurm.job_script(waiting, jobs)}")


def _survey(runs: list[Run]) -> tuple[dict[str, str], list[Run]]:
    """Each run's state by name, and the unfinished runs that nobody has in hand."""
    scripts = _scripts(runs)
    queued = slurm.queued_runs(scripts) if scripts.exists() and shutil.which("squeue") else {}
    states = {
        run.name: queued.get(run.folder.path.resolve())
        or ("running elsewhere" if run.folder.is_live() else "finished" if run.is_finished() else "waiting")
        for run in runs
    }
    return states, [run for run in runs if states[run.name] == "waiting"]


def _scripts(runs: list[Run]) -> Path:
    return runs[0].options.runs_root / "slurm"


def _slots(runs: list[Run], jobs: int | None) -> list[Slot]:
    if not runs:
        return []
    replay_bytes, threads = max(run.replay_bytes for run in runs), max(run.options.threads for run in runs)
    return slots_here(replay_bytes, len(runs), runs[0].options.device, threads, jobs)


def _last_try_failed(run: Run) -> bool:
    status = run.folder.read_status()
    return run.log.exists() and (status is None or status.state not in ("interrupted", "finished"))


def _raise_failures(runs: list[Run], what: str) -> None:
    lines = []
    for run in runs:
        last_words = (run.log.read_text(errors="replace").splitlines() or [""])[-1]
        lines.append(f"{run.name} {what}; its log is {run.log}\n  {last_words}")
    if lines:
        raise RunError("\n".join(lines))
