"""How fast `stats` reads a recording, and in how much memory."""

from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, require, scratch_folder
from overview_time import record_both
from programs import Workload

LIVE_BLOCKS = 10_000_000
EVENTS = 100_000_000


def variant_names(_: Bench) -> list[str]:
    return []


def read(bench: Bench, name: str, folder: Path, rounds: int) -> list[str]:
    progress(f"reading {name}")
    runs = [measure([bench.reader, "stats", "run.trace"], folder) for _ in range(rounds)]
    events = bench.stats(folder / "run.trace")["events"]
    seconds = min(run.seconds for run in runs)
    memory = max(run.peak_rss_bytes for run in runs) / 2**20
    return [
        name,
        f"{events / 1e6:.1f}",
        f"{seconds:.2f}",
        f"{events / seconds / 1e6:.1f}",
        f"{memory:.0f}",
    ]


def read_workload(bench: Bench, workload: Workload) -> list[str]:
    require("heaptrack", "heaptrack_print")
    with scratch_folder() as folder:
        _, peer = record_both(bench, workload, folder)
        peer_seconds = min(measure(peer, folder).seconds for _ in range(bench.rounds))
        return [*read(bench, workload.name, folder, bench.rounds), f"{peer_seconds:.2f}"]


def read_large_heap(bench: Bench) -> list[str]:
    program = [str(bench.build / "tests/bench/hoard"), str(LIVE_BLOCKS), str(EVENTS)]
    with scratch_folder() as folder:
        progress("recording a large heap")
        env = {"LIBTRACE_DIR": str(folder / "rings")}
        measure([bench.reader, "record", "-q", "-o", "run.trace", "--", *program], folder, env)
        totals = bench.stats(folder / "run.trace")
        if not totals["complete"] or totals["live_blocks"] < LIVE_BLOCKS:
            raise BenchError("the recording of a large heap is incomplete")
        return [*read(bench, "10 million live blocks", folder, 1), ""]


def run(bench: Bench) -> None:
    rows = [read_workload(bench, w) for w in bench.workloads if w.name == "python"]
    rows.append(read_large_heap(bench))
    heading = ["trace", "million events", "seconds", "million a second", "MiB", "heaptrack_print"]
    print_table("stats (targets: 30 million a second on python; 600 MiB)", [heading, *rows])
