"""What ten times the events, over the same live heap, cost each report."""

from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, scratch_folder

WORKLOAD = "churn1"
FEWER_CALLS = 2_000_000
# The overview runs the other analyses.
REPORTS: list[list[str]] = [[], ["--by", "lifetime"], ["--by", "pinned"]]


def variant_names(bench: Bench) -> list[str]:
    return []


def record(bench: Bench, command: list[str], calls: int, folder: Path) -> Path:
    progress(f"recording {calls} calls")
    trace = folder / f"{calls}.trace"
    program, threads, _, depth = command
    recorder = [bench.reader, "record", "-o", str(trace), "--"]
    env = {"LIBTRACE_DIR": str(folder / "rings")}
    measure([*recorder, program, threads, str(calls), depth], folder, env)
    totals = bench.stats(trace)
    if not totals["complete"] or totals["allocations"] < calls:
        raise BenchError(f"the recording of {calls} calls is incomplete")
    return trace


def compare(bench: Bench, options: list[str], traces: list[Path], folder: Path) -> list[str]:
    name = " ".join(["report", *options])
    progress(name)
    rounds = [
        [measure([bench.reader, "report", *options, str(trace)], folder) for trace in traces]
        for _ in range(bench.rounds)
    ]
    by_trace = list(zip(*rounds, strict=True))
    cpu = [min(run.cpu_seconds for run in runs) for runs in by_trace]
    memory = [max(run.peak_rss_bytes for run in runs) / 2**20 for runs in by_trace]
    figures = [*cpu, cpu[1] / cpu[0], *memory, memory[1] / memory[0]]
    return [name, *(f"{figure:.2f}" for figure in figures)]


def run(bench: Bench) -> None:
    for workload in bench.workloads:
        if workload.name != WORKLOAD:
            continue
        with scratch_folder() as folder:
            traces = [record(bench, workload.command, FEWER_CALLS * n, folder) for n in (1, 10)]
            rows = [compare(bench, options, traces, folder) for options in REPORTS]
        heading = ["command", "CPU seconds", "at 10x", "ratio", "MiB", "at 10x", "ratio"]
        print_table("Ten times the events (targets: 11 and 1.2)", [heading, *rows])
