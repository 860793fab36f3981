"""Running a sweep as a Slurm job array, which saves and requeues itself for as long as it takes."""

import hashlib
import json
import math
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from dqn.errors import UserError
from dqn.learning.device import CUDA_PROGRAM_BYTES, PROGRAM_BYTES
from dqn.runs.files import write_whole
from dqn.study.sweep import Run

_MEMORY_MARGIN = 1.1

_SCRIPT = """\
#!/bin/bash
#SBATCH --job-name=dqn
#SBATCH --array=0-{last}{throttle}
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --cpus-per-task={cores}
#SBATCH --mem={megabytes}M
#SBATCH --output=%A_%a.out
#SBATCH --open-mode=append
{gpu}
case $SLURM_ARRAY_TASK_ID in
{cases}
esac

# USR1 warns of the time limit; TERM means pre-emption or scancel. On either, the run saves and exits.
trap 'stop=yes out_of_time=yes' USR1
trap 'stop=yes' TERM
"${{train[@]}}" >>"$log" 2>&1 &
trainer=$!
while kill -0 $trainer 2>/dev/null; do  # Polling, since bash can miss a signal just before a `wait`.
  [ -z "$stop" ] || kill -TERM $trainer
  sleep 1
done
wait $trainer
status=$?

job=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
if [ $status = 143 ]; then
  if [ -n "$out_of_time" ] || scontrol show job "$job" | grep -q ' PreemptTime=[0-9]'; then
    scontrol requeue "$job"
  fi
fi
exit $status
"""


def job_script(runs: Sequence[Run], jobs: int | None = None) -> str:
    devices = {run.options.device for run in runs}
    wants_gpu = any(device.startswith("cuda") for device in devices)
    # With `auto`, the user's own sbatch options may bring a GPU.
    memory = max(run.replay_bytes for run in runs) + (
        PROGRAM_BYTES if devices == {"cpu"} else CUDA_PROGRAM_BYTES
    )
    cases = (
        f"  {index}) log={shlex.quote(str(run.log.absolute()))}\n"
        f"     train=({shlex.join(run.command(runs_root=run.options.runs_root))}) ;;"
        for index, run in enumerate(runs)
    )
    return _SCRIPT.format(
        last=len(runs) - 1,
        throttle=f"%{jobs}" if jobs else "",
        cores=max(run.options.threads for run in runs) or (8 if wants_gpu else 2),
        megabytes=math.ceil(memory * _MEMORY_MARGIN / 2**20),
        gpu="#SBATCH --gres=gpu:1\n" if wants_gpu else "",
        cases="\n".join(cases),
    )


def submit(
    runs: Sequence[Run], folder: Path, jobs: int | None, sbatch_options: Sequence[str]
) -> tuple[str, Path]:
    """Returns the job's number and its script. A list beside the script says which run each task is."""
    text = job_script(runs, jobs)
    script = folder.resolve() / f"sweep-{hashlib.sha256(text.encode()).hexdigest()[:10]}.sh"
    write_whole(
        script.with_suffix(".json"), json.dumps([str(run.folder.path.resolve()) for run in runs]).encode()
    )
    write_whole(script, text.encode())
    for run in runs:
        run.log.parent.mkdir(parents=True, exist_ok=True)
    answer = _call(["sbatch", "--parsable", *sbatch_options, str(script)], cwd=folder)
    return answer.strip().partition(";")[0], script


def queued_runs(folder: Path) -> dict[Path, str]:
    """For each run that a job from this folder of scripts is holding: that job's state and number."""
    queued = {}
    for line in _call(
        ["squeue", "--me", "--all", "--noheader", "--array", "--format=%i|%K|%T|%o"]
    ).splitlines():
        job, task, state, script = line.split("|", 3)
        listing = folder / f"{Path(script).stem}.json"
        if task.isdigit() and Path(script).parent == folder.resolve() and listing.exists():
            queued[Path(json.loads(listing.read_bytes())[int(task)])] = f"{state.lower()} (job {job})"
    return queued


def _call(command: list[str], cwd: Path | None = None) -> str:
    try:
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise UserError(f"--slurm needs {command[0]}, which isn't here. Run this on a login node.") from None
    except subprocess.CalledProcessError as error:
        raise UserError(f"{command[0]} failed: {' '.join(error.stderr.split())}") from None
