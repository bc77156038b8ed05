"""How fast `stats` reads a recording, and in how much memory."""

from collections.abc import Sequence
from pathlib import Path

from harness import (
    Bench,
    BenchError,
    Measurement,
    Tracer,
    measure,
    print_table,
    progress,
    require,
    scratch_folder,
)
from programs import Workload

LIVE_BLOCKS = 10_000_000
EVENTS = 100_000_000


def variant_names(_: Bench) -> list[str]:
    return []


def record(tracer: Tracer, workload: Workload, file: Path, live_blocks: int) -> int:
    """Returns the number of events. At least `live_blocks` must be left at the end."""
    env = workload.env | {"LIBTRACE_DIR": str(file.parent / "rings")}
    measure([tracer.reader, "record", "-qo", str(file), "--", *workload.command], file.parent, env)
    totals = tracer.stats(file)
    if not totals["complete"] or totals["live_blocks"] < live_blocks:
        raise BenchError(f"the recording of {workload.name} is incomplete")
    return int(totals["events"])


def seconds_and_memory(runs: Sequence[Measurement]) -> tuple[float, float]:
    return min(run.seconds for run in runs), max(run.peak_rss_bytes for run in runs) / 2**20


def read(bench: Bench, workload: Workload, rounds: int, live_blocks: int = 0) -> list[str]:
    """Each build reads its own recording, and they take turns."""
    tracers = [bench.tracer, *([bench.beside] if bench.beside else [])]
    with scratch_folder() as folder:
        progress(f"recording {workload.name}")
        files = {folder / f"{number}.trace": tracer for number, tracer in enumerate(tracers)}
        events, *_ = [record(tracer, workload, file, live_blocks) for file, tracer in files.items()]
        progress(f"reading {workload.name}")
        commands = [[tracer.reader, "stats", str(file)] for file, tracer in files.items()]
        runs = [[measure(command, folder) for command in commands] for _ in range(rounds)]
    (seconds, memory), *others = map(seconds_and_memory, zip(*runs, strict=True))
    row = [workload.name, f"{events / 1e6:.1f}", f"{seconds:.2f}"]
    row += [f"{events / seconds / 1e6:.1f}", f"{memory:.0f}"]
    for other_seconds, other_memory in others:
        row += [f"{other_seconds:.2f}", f"{other_memory:.0f}", f"{seconds / other_seconds:.3f}"]
    return row


def read_with_heaptrack(bench: Bench, workload: Workload) -> str:
    require("heaptrack", "heaptrack_print")
    with scratch_folder() as folder:
        measure(["heaptrack", "-o", "peer", *workload.command], folder, workload.env)
        (file,) = folder.glob("peer.*")
        runs = [measure(["heaptrack_print", file.name], folder) for _ in range(bench.rounds)]
    return f"{min(run.seconds for run in runs):.2f}"


def run(bench: Bench) -> None:
    rows = [
        [*read(bench, workload, bench.rounds), read_with_heaptrack(bench, workload)]
        for workload in bench.workloads
        if workload.name == "python"
    ]
    hoard = [str(bench.build / "tests/bench/hoard"), str(LIVE_BLOCKS), str(EVENTS)]
    # One round shows the memory; a comparison of times needs them all.
    rounds = bench.rounds if bench.beside else 1
    rows.append([*read(bench, Workload("10 million live blocks", hoard), rounds, LIVE_BLOCKS), ""])
    heading = ["trace", "million events", "seconds", "million a second", "MiB"]
    heading += ["seconds beside", "MiB beside", "seconds/beside"] if bench.beside else []
    title = "stats (targets: 30 million a second on python; 600 MiB)"
    print_table(title, [[*heading, "heaptrack_print"], *rows])
