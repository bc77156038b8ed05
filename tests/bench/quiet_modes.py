"""What the modes that can be left on cost the allocator-bound workload."""

import re
from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, require, scratch_folder

MODES = ["sampled", "counters", "paused"]
JEMALLOC = "libjemalloc.so.2"
PEER = "jemalloc-prof"
# Five times the usual run, which is too short to show a tenth.
TIMED_PAIRS = 20_000_000
COUNTED_PAIRS = 200_000


def variant_names(_: Bench) -> list[str]:
    return [*MODES, PEER]


def churn(bench: Bench, pairs: int) -> list[str]:
    return [str(bench.build / "tests/bench/churn"), "1", str(pairs), "24"]


def in_mode(bench: Bench, mode: str, folder: Path) -> dict[str, str]:
    return {"LD_PRELOAD": bench.library, "LIBTRACE_MODE": mode, "LIBTRACE_DIR": str(folder)}


def environments(bench: Bench, folder: Path) -> dict[str, dict[str, str]]:
    chosen: dict[str, dict[str, str]] = {"untraced": {}}
    chosen |= {mode: in_mode(bench, mode, folder) for mode in MODES if bench.wants(mode)}
    if bench.wants(PEER):
        chosen["jemalloc"] = {"LD_PRELOAD": JEMALLOC}
        chosen[PEER] = {"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": "prof:true,abort_conf:true"}
    return chosen


def best_seconds(bench: Bench, folder: Path) -> dict[str, float]:
    best: dict[str, float] = {}
    for number in range(1, bench.rounds + 1):
        for name, env in environments(bench, folder).items():
            progress(f"round {number} of {bench.rounds}: churn, {name}")
            seconds = measure(churn(bench, TIMED_PAIRS), folder, env).seconds
            best[name] = min(seconds, best.get(name, seconds))
    return best


def instructions(bench: Bench, pairs: int, folder: Path, env: dict[str, str]) -> int:
    profile = folder / "callgrind.out"
    callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}"]
    measure(callgrind + churn(bench, pairs), folder, env)
    found = re.search(r"^summary: (\d+)", profile.read_text(), re.MULTILINE)
    if not found:
        raise BenchError("callgrind wrote no summary")
    return int(found[1])


def instructions_per_call(bench: Bench, folder: Path, env: dict[str, str]) -> float:
    """The difference between two lengths of run leaves start-up out."""
    short, long = (instructions(bench, n * COUNTED_PAIRS, folder, env) for n in (1, 2))
    return (long - short) / (2 * COUNTED_PAIRS)


def run(bench: Bench) -> None:
    modes = [mode for mode in MODES if bench.wants(mode)]
    if not modes:
        return
    require("valgrind")
    with scratch_folder() as folder:
        if bench.wants(PEER) and JEMALLOC not in maps_with_jemalloc(folder):
            raise BenchError(f"missing {JEMALLOC}: ./bootstrap bench installs it")
        best = best_seconds(bench, folder)
        plain = instructions_per_call(bench, folder, {})
        rows = [["mode", "time over untraced", "instructions added to a call"]]
        for mode in modes:
            progress(f"callgrind: {mode}")
            added = instructions_per_call(bench, folder, in_mode(bench, mode, folder)) - plain
            rows.append([mode, f"{best[mode] / best['untraced']:.2f}", f"{added:.1f}"])
    if bench.wants(PEER):
        rows.append(
            ["jemalloc's sampler, over jemalloc", f"{best[PEER] / best['jemalloc']:.2f}", ""]
        )
    print_table(f"Modes that can be left on: churn, best of {bench.rounds}", rows)


def maps_with_jemalloc(folder: Path) -> str:
    """The loader only warns of a library that it cannot preload."""
    return measure(["cat", "/proc/self/maps"], folder, {"LD_PRELOAD": JEMALLOC}).output.decode()
