"""Running a sweep on this machine, each run as a `dqn train` process of its own."""

import subprocess
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import psutil

from dqn.errors import Interrupted, UserError
from dqn.runs.signals import StopRequest
from dqn.study.slots import Slot
from dqn.study.sweep import Run

_POLL_SECONDS = 0.2


def run_locally(runs: list[Run], slots: list[Slot], states: dict[str, str], show: Callable[[], None]) -> None:
    """Train the runs, keeping `states` up to date by run name. A stop signal saves them all first."""
    waiting = deque(runs)
    busy: dict[int, tuple[Run, subprocess.Popen]] = {}
    try:
        with StopRequest() as stop:
            while busy or (waiting and not stop):
                for index, slot in enumerate(slots):
                    if index not in busy and waiting and not stop:
                        run = waiting.popleft()
                        busy[index], states[run.name] = (run, _start(run, slot)), "running"
                for index, (run, process) in list(busy.items()):
                    if process.poll() is not None:
                        states[run.name] = _ending(run, process.returncode, bool(stop))
                        del busy[index]
                    elif stop and states[run.name] != "saving":
                        states[run.name] = "saving"
                        process.terminate()
                show()
                time.sleep(_POLL_SECONDS)
    except Interrupted:  # A second Ctrl-C.
        for _, process in busy.values():
            process.kill()
        raise
    finally:
        for _, process in busy.values():
            process.terminate()
        for _, process in busy.values():
            process.wait()
    if stop:
        raise Interrupted(stop.signal_number)


def _start(run: Run, slot: Slot) -> subprocess.Popen:
    placement: dict[str, object] = {"threads": run.options.threads or max(1, len(slot.cores))}
    if slot.device and run.options.device in ("auto", "cuda"):
        placement["device"] = slot.device
    try:
        run.log.parent.mkdir(parents=True, exist_ok=True)
        log = run.log.open("ab")
    except OSError as error:
        raise UserError(f"Can't write {run.log}: {error.strerror}. Choose another --runs-root.") from error
    with log:
        # Out of the terminal's reach, a run hears of a Ctrl-C once, from us, and not twice.
        process = subprocess.Popen(
            run.command(**placement), stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    if slot.cores and hasattr(psutil.Process, "cpu_affinity"):
        with suppress(psutil.NoSuchProcess):
            psutil.Process(process.pid).cpu_affinity(slot.cores)
    return process


def _ending(run: Run, exit_status: int, stopping: bool) -> str:
    if exit_status == 0:
        return "finished"
    if stopping and exit_status not in (1, 2):
        return "interrupted"
    return "running elsewhere" if run.folder.is_live() else "failed"
