"""Time this package beside Stable-Baselines3 on the same work, and print a Markdown report.

The same work: Pong, the 2015 network, batch 32, an update every 4 steps, Adam, ε = 0.01, learning under way.
Each contestant is a process of its own, and they take turns, so that a machine's moods hit all alike.
"""

import argparse
import importlib.util
import json
import statistics
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from benchmarking import interfaces, saving
from benchmarking.contestants import Contestant, Emulation, Learning, Ours, StableBaselines, Workload

from dqn.config import RunOptions
from dqn.learning.device import choose_hardware
from dqn.machine import allowed_cores, describe_bytes, processor_name
from dqn.presets import PRESETS
from dqn.runs.provenance import describe_code, provenance

SAME_WORK: dict[str, Any] = {"optimizer": "adam", "learning_rate": 1e-4, "optimizer_epsilon": 1e-8}
EXTENSIONS: dict[str, dict[str, Any]] = {
    "--double": {"double": True},
    "--dueling": {"dueling": True},
    "--n-step 3": {"n_step": 3},
    "--prioritized": {"prioritized": True},
    "--noisy": {"noisy": True},
    "--munchausen": {"munchausen": True},
    "--head c51": {"head": "c51"},
    "--head qr": {"head": "qr"},
}
PARTS = ("peer", "variants", "extensions", "replay", "interfaces", "saving", "sweep")


class Benchmark:
    def __init__(self, device: str, seconds: float, turns: int) -> None:
        self.device, self.seconds, self.turns = device, seconds, turns
        self.hardware = choose_hardware(RunOptions(device=device))

    def ours(self, kind: type[Ours] = Ours, game: str = "pong", **flags: Any) -> Ours:
        return kind(game, {"device": self.device} | flags)

    def peer(self) -> dict[str, Any]:
        workloads: dict[str, Workload] = {}
        if importlib.util.find_spec("stable_baselines3"):
            best = self._best_stable_baselines()
            workloads[str(best)] = best
        else:
            print("Stable-Baselines3 is not installed; `pip install '.[benchmark]'` adds it.")
        workloads |= {
            f"dqn, default precision ({self.hardware.precision})": self.ours(**SAME_WORK),
            "dqn, fp32": self.ours(**SAME_WORK, precision="fp32"),
            "limit: learning alone": self.ours(Learning, **SAME_WORK),
            "limit: emulation alone": self.ours(Emulation),
        }
        if self.hardware.cpu_graph:
            workloads["dqn, --no-cpu-graph"] = self.ours(**SAME_WORK, cpu_graph=False)
        if self.hardware.cuda_graph:
            workloads["dqn, bf16"] = self.ours(**SAME_WORK, precision="bf16")
            workloads["dqn, --no-cuda-graph"] = self.ours(**SAME_WORK, cuda_graph=False)
        return self.race("The same work", workloads)

    def variants(self) -> dict[str, Any]:
        workloads = {
            name: self.ours(preset=name) for name in sorted(PRESETS, key=lambda name: name != "dqn2015")
        }
        workloads["dqn2015 --envs 1"] = self.ours(envs=1)
        workloads["dqn2015 on Seaquest (18 actions)"] = self.ours(game="seaquest")
        return self.race("Presets and variants", workloads)

    def extensions(self) -> dict[str, Any]:
        added = {name: self.ours(**SAME_WORK, **flags) for name, flags in EXTENSIONS.items()}
        return self.race("Extensions, on the same work", {"plain": self.ours(**SAME_WORK)} | added)

    def replay(self) -> dict[str, Any]:
        """With the small network, where the memory's share of the time is largest."""
        flags = {"preset": "fast", "prioritized": False, "munchausen": False}
        workloads = {
            "100k": Ours("pong", {"device": self.device, **flags, "replay_capacity": 100_000}, full=True),
            "1M": Ours("pong", {"device": self.device, **flags, "replay_capacity": 1_000_000}, full=True),
        }
        workloads["1M, prioritised"] = Ours("pong", workloads["1M"].flags | {"prioritized": True}, full=True)
        return self.race("A full replay memory, with the small network", workloads)

    def interfaces(self) -> dict[str, str]:
        return listed("Commands and calls", interfaces.measure(self.device))

    def saving(self) -> dict[str, str]:
        return listed("Saving a full replay memory of Pong", saving.measure(self.device))

    def sweep(self) -> dict[str, str]:
        return listed("A sweep on the CPU", interfaces.measure_sweep())

    def race(self, title: str, workloads: dict[str, Any], turns: int | None = None) -> dict[str, Any]:
        """Ratios are to the first workload, turn by turn."""
        with ExitStack() as stack:
            contestants = {name: stack.enter_context(closing(Contestant(w))) for name, w in workloads.items()}
            for each in contestants.values():
                each.warm_up()
            laps = [
                [each.lap(self.seconds) for each in contestants.values()] for _ in range(turns or self.turns)
            ]
        results = {}
        for name, own in zip(workloads, zip(*laps, strict=True), strict=True):
            speeds = [lap.steps_per_second for lap in own]
            results[name] = {
                "steps_per_second": statistics.median(speeds),
                "range": (min(speeds), max(speeds)),
                "ratio": statistics.median(
                    speed / turn[0].steps_per_second for speed, turn in zip(speeds, laps, strict=True)
                ),
                "peak_bytes": own[-1].peak_bytes,
                "shares": own[-1].shares,
            }
        headings = ["", "steps/s", "range", "ratio", "peak memory", "where a round goes"]
        print_table(title, headings, (describe(name, result) for name, result in results.items()))
        return results

    def _best_stable_baselines(self) -> StableBaselines:
        cores, device = allowed_cores(), self.hardware.device.type
        threads = sorted({1, min(4, cores), cores}) if device == "cpu" else [1]
        rivals = [StableBaselines(device, envs, count, False) for envs in (1, 4, 16) for count in threads]
        rivals.append(StableBaselines(device, 16 if cores > 4 else 4, threads[-1], True))
        results = self.race(
            "Finding Stable-Baselines3's best", {str(rival): rival for rival in rivals}, turns=3
        )
        return max(rivals, key=lambda rival: results[str(rival)]["steps_per_second"])


def describe(name: str, result: dict[str, Any]) -> list[str]:
    return [
        name,
        f"{result['steps_per_second']:,.0f}",
        "{:,.0f}–{:,.0f}".format(*result["range"]),
        f"{result['ratio']:.2f}",
        describe_bytes(result["peak_bytes"]),
        ", ".join(f"{part} {share:.0%}" for part, share in result["shares"].items()),
    ]


def listed(title: str, figures: dict[str, str]) -> dict[str, str]:
    print_table(title, ["what", "result"], figures.items())
    return figures


def print_table(title: str, headings: list[str], rows: Iterable[Iterable[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
    print(f"\n## {title}\n", *lines, sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of each turn")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.device, arguments.seconds, arguments.turns)
    machine = f"{benchmark.hardware.description}; {allowed_cores()} cores of {processor_name()}"
    print(f"{describe_code(provenance())}, torch {provenance()['versions']['torch']}, on {machine}")
    results = {part: getattr(benchmark, part)() for part in arguments.parts}
    if arguments.json:
        arguments.json.write_text(json.dumps({"machine": machine, **provenance(), **results}, indent=2))


if __name__ == "__main__":
    main()
