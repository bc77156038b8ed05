"""How fast `stats` reads a recording, and in how much memory, beside heaptrack_print."""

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
from overhead import BESIDE
from programs import Workload

LIVE_BLOCKS = 10_000_000
EVENTS = 100_000_000
LARGE_HEAP = "large-heap"

# The filter takes nearly every block, and has every event replayed.
OPTIONS: dict[str, list[str]] = {"stats": [], "filtered": ["--min-size=2"]}

Commands = dict[str, list[str]]


def variant_names(_: Bench) -> list[str]:
    return [LARGE_HEAP]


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


def prepare(
    bench: Bench, workload: Workload, folder: Path, live_blocks: int
) -> tuple[int, Commands]:
    """Has each tool record the workload. Returns the count of events, and each reader."""
    tracers = {"": bench.tracer} | ({BESIDE: bench.beside} if bench.beside else {})
    commands, events = {}, []
    for suffix, tracer in tracers.items():
        file = folder / f"run{suffix}.trace"
        events.append(record(tracer, workload, file, live_blocks))
        for name, options in OPTIONS.items():
            commands[name + suffix] = [tracer.reader, "stats", *options, str(file)]
    # heaptrack would take minutes to record the large heap.
    for name, command in ({} if live_blocks else bench.heaptracks()).items():
        require(command, f"{command}_print")
        (folder / name).mkdir()
        measure([command, "-o", f"{name}/run", *workload.command], folder, workload.env)
        (file,) = (folder / name).iterdir()
        commands[name] = [f"{command}_print", str(file)]
    return events[0], commands


def read(bench: Bench, workload: Workload, rounds: int, live_blocks: int = 0) -> dict[str, str]:
    """The cells of a row, by heading. The readers take turns."""
    with scratch_folder() as folder:
        progress(f"recording {workload.name}")
        events, commands = prepare(bench, workload, folder, live_blocks)
        progress(f"reading {workload.name}")
        turns = [[measure(each, folder) for each in commands.values()] for _ in range(rounds)]
    runs = dict(zip(commands, zip(*turns, strict=True), strict=True))
    seconds = {name: seconds_and_memory(each)[0] for name, each in runs.items()}
    row = {"trace": workload.name, "million events": f"{events / 1e6:.1f}"}
    row |= {name: f"{each:.3f}" for name, each in seconds.items()}
    for ours in OPTIONS:
        row[f"{ours}, MiB"] = f"{seconds_and_memory(runs[ours])[1]:.0f}"
        for other in *bench.heaptracks(), ours + BESIDE:
            if other in seconds:
                row[f"{ours}/{other.removeprefix(f'{ours} ')}"] = (
                    f"{seconds[ours] / seconds[other]:.3f}"
                )
    return row


def run(bench: Bench) -> None:
    rows = [read(bench, workload, bench.rounds) for workload in bench.workloads]
    if bench.wants(LARGE_HEAP):
        hoard = [str(bench.build / "tests/bench/hoard"), str(LIVE_BLOCKS), str(EVENTS)]
        # One round shows the memory; a comparison of times needs them all.
        rounds = bench.rounds if bench.beside else 1
        rows.append(read(bench, Workload("10 million live blocks", hoard), rounds, LIVE_BLOCKS))
    title = "Seconds to read (targets, over heaptrack_print: 0.125, filtered 0.4; 600 MiB)"
    print_table(title, [list(rows[0]), *([row.get(key, "") for key in rows[0]] for row in rows)])
