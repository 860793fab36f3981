"""Everything that needs a CUDA card, in under 9 minutes: the CUDA tests, Pong learnt, and throughput.

Each stage has its own time limit and is written to the JSON file at once, so one failure hides nothing else.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from dqn.machine import allowed_cores
from dqn.runs.provenance import provenance

ROOT = Path(__file__).parents[1]
LIMITS = {"tests": 160, "pong": 100, "evaluation": 40, "benchmark": 220}  # seconds
LEAST_PONG_SCORE = 15  # on fresh games, at the ε that training ends on


def run(command: list[str], limit: float) -> dict[str, Any]:
    start = time.monotonic()
    try:
        done = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, timeout=limit)
        passed, output, errors = done.returncode == 0, done.stdout, done.stderr
    except subprocess.TimeoutExpired as expired:
        passed, output, errors = False, expired.stdout or b"", b"Out of time."
    return {
        "passed": passed,
        "seconds": round(time.monotonic() - start, 1),
        "output": output.decode(errors="replace")[-8000:],
        "errors": errors.decode(errors="replace")[-4000:],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("gpu_check.json"))
    parser.add_argument("--device", default="cuda", help="cpu rehearses the script itself")
    parser.add_argument("--stages", nargs="+", choices=LIMITS, default=LIMITS)
    arguments = parser.parse_args()
    on_cuda, device = arguments.device.startswith("cuda"), f"--device={arguments.device}"
    if on_cuda and not torch.cuda.is_available():
        parser.error("no CUDA card is visible")
    card = torch.cuda.get_device_name(arguments.device) if on_cuda else None
    report = {"card": card, "cores": allowed_cores(), **provenance()}
    with tempfile.TemporaryDirectory() as folder:
        pong, figures = f"{folder}/pong", Path(folder, "benchmark.json")
        commands = {
            "tests": ["-m", "pytest", "-m", "cuda", "-q", "--tb=short"],
            "pong": [
                "-m",
                "dqn",
                "train",
                "pong",
                "--preset=fast",
                "--stop-at-score=18",
                device,
                f"--run-dir={pong}",
            ],
            "evaluation": ["-m", "dqn", "evaluate", pong, "--json", "--epsilon=0.01", device],
            "benchmark": [
                "scripts/benchmark.py",
                "--parts=peer",
                "--turns=5",
                "--seconds=1",
                device,
                f"--json={figures}",
            ],
        }
        for stage in arguments.stages:
            result = report[stage] = run(commands[stage], LIMITS[stage])
            if result["passed"] and stage == "evaluation":
                result["mean"] = json.loads(result["output"])["mean"]
                result["passed"] = result["mean"] >= LEAST_PONG_SCORE
            if result["passed"] and stage == "benchmark":
                result["figures"] = json.loads(figures.read_text())["peer"]
            arguments.out.write_text(json.dumps(report, indent=2))
            print(
                f"{stage}: {'passed' if result['passed'] else 'FAILED'} in {result['seconds']} s", flush=True
            )
    print(f"Details: {arguments.out}")
    sys.exit(not all(report[stage]["passed"] for stage in arguments.stages))


if __name__ == "__main__":
    main()
