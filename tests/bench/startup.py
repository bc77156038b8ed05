"""What tracing adds to a process that does nothing."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from harness import CLEARED_VARIABLES, Bench, print_table, progress, require, scratch_folder

PROGRAM = "/bin/true"
PEER = "heaptrack"
RUNS_PER_ROUND = 40


def variant_names(_: Bench) -> list[str]:
    return []


def milliseconds(command: list[str], folder: Path, settings: dict[str, str]) -> float:
    """With nothing in between, which would take longer than the program does."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(CLEARED_VARIABLES)} | settings
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return (time.perf_counter() - start) * 1000


def run(bench: Bench) -> None:
    with scratch_folder() as folder:
        rings = {"LIBTRACE_DIR": str(folder / "rings")}
        ways: dict[str, tuple[list[str], dict[str, str]]] = {
            "untraced": ([PROGRAM], {}),
            "preload": ([PROGRAM], rings | {"LD_PRELOAD": bench.library}),
            "record": ([bench.reader, "record", "-o", "run.trace", "--", PROGRAM], rings),
        }
        if bench.beside:
            ways["preload beside"] = [PROGRAM], rings | {"LD_PRELOAD": bench.beside.library}
        times: dict[str, list[float]] = {name: [] for name in ways}
        progress("start-up")
        for _ in range(bench.rounds * RUNS_PER_ROUND):
            for name, (command, settings) in ways.items():
                times[name].append(milliseconds(command, folder, settings))
        if bench.wants(PEER):
            require(PEER)
            command = [PEER, "-o", "peer", PROGRAM]
            times[PEER] = [milliseconds(command, folder, {}) for _ in range(bench.rounds)]
    plain = statistics.median(times.pop("untraced"))
    rows = [[name, f"{statistics.median(taken) - plain:.2f}"] for name, taken in times.items()]
    print_table(f"Median added to {PROGRAM} (target: 0.6 ms, preloaded)", [["way", "ms"], *rows])
