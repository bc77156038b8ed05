"""What a scan for unreachable blocks takes, beside Valgrind's and LeakSanitizer's."""

import json
import statistics
import subprocess
from pathlib import Path

from harness import (
    Bench,
    BenchError,
    clean_environment,
    measure,
    print_table,
    progress,
    require,
    scratch_folder,
)
from startup import RUNS_PER_ROUND, milliseconds

BLOCK_COUNTS = [1_000_000, 10_000_000]
SHAPES = ["tree", "table"]
SMALL_PROCESSES = 50


def variant_names(_: Bench) -> list[str]:
    return ["valgrind", "lsan"]


def workload(bench: Bench, blocks: int, shape: str) -> list[str]:
    return [str(bench.build / "tests/bench/sessions"), str(blocks), shape]


def scan_running(bench: Bench, blocks: int, shape: str, folder: Path) -> list[str]:
    """In heap mode, so that the command has no events to read and its time is the scan's."""
    settings = {"LD_PRELOAD": bench.library, "LIBTRACE_MODE": "heap", "LIBTRACE_DIR": str(folder)}
    with subprocess.Popen(
        workload(bench, blocks, shape),
        env=clean_environment() | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout
        process.stdout.readline()
        cells = []
        for metric in "unreachable", "holders":
            command = [bench.reader, "report", "--json", "--by", metric, "-p", str(process.pid)]
            best = min(
                (measure(command, folder) for _ in range(bench.rounds)), key=lambda m: m.seconds
            )
            found = json.loads(best.output)
            if metric == "unreachable" and found["blocks"] != blocks // 100:
                raise BenchError(f"the scan found {found['blocks']} lost blocks: {found['note']}")
            cells += [f"{found['stopped_ns'] / 1e9:.3f}", f"{best.seconds:.3f}"]
    return [*cells, f"{best.peak_rss_bytes >> 20}"]


def time_whole_runs(bench: Bench, folder: Path) -> None:
    check = [bench.reader, "check", "--max-leaked", "1G"]
    ways: dict[str, list[str]] = {"untraced": []}
    ways |= {"check": [*check, "--"], "heap mode": [*check, "--mode", "heap", "--"]}
    if bench.wants("lsan"):
        ways["lsan"] = ["env", "LD_PRELOAD=liblsan.so.0", "LSAN_OPTIONS=exitcode=0"]
    if bench.wants("valgrind"):
        require("valgrind")
        ways["valgrind"] = ["valgrind", "--leak-check=summary"]
    rows = []
    for shape in SHAPES:
        row = [shape]
        for name, prefix in ways.items():
            progress(f"{shape}, {name}")
            command = [*prefix, *workload(bench, BLOCK_COUNTS[-1], shape)]
            rounds = 1 if name == "valgrind" else bench.rounds
            row.append(f"{min(measure(command, folder).seconds for _ in range(rounds)):.2f}")
        rows.append(row)
    print_table(f"Seconds for a whole run with {BLOCK_COUNTS[-1]:,} blocks", [["", *ways], *rows])


def time_small_processes(bench: Bench, folder: Path) -> None:
    """Many in a row, so that the recorder's own start and end count for little."""
    script = ["sh", "-c", "sed -n p /dev/null;" * SMALL_PROCESSES]
    settings = {"LIBTRACE_DIR": str(folder)}
    rows = []
    for name, words in {"stats": ["stats"], "record": ["record", "-qo", "run.trace"]}.items():
        added = [
            milliseconds([bench.reader, *words, "--", *script], folder, settings)
            - milliseconds([bench.reader, *words, "--no-scan", "--", *script], folder, settings)
            for _ in range(max(1, bench.rounds * RUNS_PER_ROUND // 10))
        ]
        rows.append([name, f"{statistics.median(added) / (SMALL_PROCESSES + 1):.2f}"])
    print_table("Median that the scan adds to a small process (target: 5 ms)", [["", "ms"], *rows])


def run(bench: Bench) -> None:
    with scratch_folder() as folder:
        rows = []
        for shape in SHAPES:
            for blocks in BLOCK_COUNTS:
                progress(f"{shape} of {blocks:,}")
                rows.append([f"{shape}, {blocks:,}", *scan_running(bench, blocks, shape, folder)])
        heading = ["blocks", "stopped", "unreachable", "stopped", "holders", "reader's MiB"]
        print_table("Seconds for report -p (target: 1 s for 10,000,000)", [heading, *rows])
        time_whole_runs(bench, folder)
        time_small_processes(bench, folder)
