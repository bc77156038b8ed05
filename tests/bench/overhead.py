"""What tracing adds to each workload's wall time, beside what heaptrack adds."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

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

RINGS, RECORDING = "rings", "run.trace"
BASELINE = "untraced"
BESIDE = " beside"  # ends the names of the other build's variants


@dataclass
class Variant:
    """One way to run a workload, in a folder of its own."""

    name: str
    prefix: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    tracer: Tracer | None = None
    trace: str | None = None  # what it leaves for tracereader
    recording: str | None = None  # a pattern for the file that a user would keep
    is_peer: bool = False
    runs_scripts: bool = False  # so it takes the place of the interpreter


@dataclass
class Results:
    """All rounds of one workload in one variant."""

    runs: list[Measurement] = field(default_factory=list)
    lost_events: int = 0
    incomplete: int = 0
    events: int = 0
    peak_bytes: int = 0
    recording_bytes: int = 0

    @property
    def seconds(self) -> float:
        return min(run.seconds for run in self.runs)


Table = dict[str, dict[str, Results]]  # by workload, then by variant


def variants_of(tracer: Tracer, suffix: str = "") -> list[Variant]:
    record = [tracer.reader, "record", "-o", RECORDING, "--"]
    return [
        Variant(f"preload{suffix}", [], {"LD_PRELOAD": tracer.library}, tracer, RINGS),
        Variant(f"record{suffix}", record, {}, tracer, RECORDING, RECORDING),
    ]


def heap_variants_of(tracer: Tracer) -> list[Variant]:
    preload = {"LD_PRELOAD": tracer.library, "LIBTRACE_MODE": "heap"}
    record = [tracer.reader, "record", "--mode=heap", "-o", RECORDING, "--"]
    return [
        Variant("heap", [], preload, tracer, RINGS),
        Variant("record-heap", record, {}, tracer, RECORDING, RECORDING),
    ]


def variants(bench: Bench) -> list[Variant]:
    return [
        Variant(BASELINE),
        *variants_of(bench.tracer),
        *heap_variants_of(bench.tracer),
        *(variants_of(bench.beside, BESIDE) if bench.beside else []),
        *(
            Variant(name, [command, "-o", "heaptrack"], recording="heaptrack.*", is_peer=True)
            for name, command in bench.heaptracks().items()
        ),
    ]


def variant_names(bench: Bench) -> list[str]:
    return [variant.name for variant in variants(bench) if not variant.name.endswith(BESIDE)]


def inspect_trace(tracer: Tracer, trace: Path, results: Results) -> None:
    totals = tracer.stats(trace)
    if not totals["allocations"]:
        raise BenchError(f"no allocation was traced in {trace}")
    results.lost_events += totals["lost_events"]
    results.incomplete += not totals["complete"]
    results.events = totals["events"]
    results.peak_bytes = totals["peak_bytes"] or 0


def run_once(workload: Workload, variant: Variant, row: dict[str, Results]) -> None:
    with scratch_folder() as folder:
        env = workload.env | variant.env | {"LIBTRACE_DIR": str(folder / RINGS)}
        run = measure(variant.prefix + workload.command[variant.runs_scripts :], folder, env)
        row[variant.name].runs.append(run)
        # heaptrack prints lines of its own around the program's.
        if row[BASELINE].runs[0].output not in run.output:
            raise BenchError(f"{workload.name} printed something else under {variant.name}")
        if variant.tracer and variant.trace:
            inspect_trace(variant.tracer, folder / variant.trace, row[variant.name])
        if variant.recording:
            files = folder.glob(variant.recording)
            row[variant.name].recording_bytes = sum(file.stat().st_size for file in files)


def share_of_peer(row: dict[str, Results], variant: str, peer: str) -> float | None:
    """None where noise hides an added time."""
    added, peer_added = (row[name].seconds - row[BASELINE].seconds for name in (variant, peer))
    return added / peer_added if added > 0 and peer_added > 0 else None


def column_of_shares(table: Table, variant: str, peer: str) -> list[str]:
    shares = [share_of_peer(row, variant, peer) for row in table.values()]
    known = [share for share in shares if share]
    mean = geometric_mean(known) if len(known) == len(shares) else None
    return [f"{share:.3f}" if share else "noise" for share in [*shares, mean]]


def print_times(bench: Bench, table: Table, chosen: list[Variant]) -> None:
    columns = [["workload", *table, "geometric mean"]]
    for variant in chosen:
        times = [f"{row[variant.name].seconds:.3f}" for row in table.values()]
        columns.append([variant.name, *times, ""])
    for peer in (v.name for v in chosen if v.is_peer):
        columns += [
            [f"{v.name}/{peer}", *column_of_shares(table, v.name, peer)]
            for v in chosen
            if v.trace and not v.name.endswith(BESIDE)
        ]
    for other in (v.name for v in chosen if v.name.endswith(BESIDE)):
        ours = other.removesuffix(BESIDE)
        columns.append([f"{ours}/beside", *column_of_shares(table, ours, other)])
    rows = list(zip(*columns, strict=True))
    title = f"Wall seconds, best of {bench.rounds}, and added time over a peer's"
    title += " and the other build's" if bench.beside else ""
    print_table(title, rows if any(rows[-1][1:]) else rows[:-1])


def added_rss(row: dict[str, Results], variant: str) -> str:
    if variant not in row:
        return ""
    traced, plain = (max(run.peak_rss_bytes for run in row[v].runs) for v in (variant, BASELINE))
    return f"{(traced - plain) / 2**20:.1f}"


def print_costs(table: Table) -> None:
    rows = [
        [
            "workload",
            "events lost",
            "incomplete runs",
            "peak heap, MiB",
            "shim's RSS",
            "in heap mode",
        ]
    ]
    for name, row in table.items():
        ours = [results for variant, results in row.items() if not variant.endswith(BESIDE)]
        lost = sum(results.lost_events for results in ours)
        incomplete = sum(results.incomplete for results in ours)
        peak = f"{max(results.peak_bytes for results in ours) / 2**20:.1f}"
        added = [added_rss(row, variant) for variant in ("preload", "heap")]
        rows.append([name, str(lost), str(incomplete), peak, *added])
    print_table("Other costs, over all rounds", rows)


def print_sizes(table: Table, others: list[str]) -> None:
    rows = [["workload", "million events", ".trace, KiB", "bytes an event"]]
    rows[0] += [f"{other}, KiB" for other in others]
    for name, row in table.items():
        ours = row["record"]
        rows.append(
            [
                name,
                f"{ours.events / 1e6:.1f}",
                f"{ours.recording_bytes / 1024:,.0f}",
                f"{ours.recording_bytes / ours.events:.2f}",
                *(f"{row[other].recording_bytes / 1024:,.0f}" for other in others),
            ]
        )
    print_table("Recordings of the last round (target: 1.5 bytes an event)", rows)


def compare(bench: Bench, offered: list[Variant]) -> None:
    chosen = [v for v in offered if v.name == BASELINE or bench.wants(v.name.removesuffix(BESIDE))]
    require(*(w.command[0] for w in bench.workloads), *(v.prefix[0] for v in chosen if v.prefix))
    table: Table = {workload.name: defaultdict(Results) for workload in bench.workloads}
    # Interleaved, so that a slow spell of the machine falls on all variants alike.
    for number in range(1, bench.rounds + 1):
        for workload in bench.workloads:
            for variant in chosen:
                progress(f"round {number} of {bench.rounds}: {workload.name}, {variant.name}")
                run_once(workload, variant, table[workload.name])
    print_times(bench, table, chosen)
    if any(variant.trace for variant in chosen):
        print_costs(table)
    if bench.wants("record"):
        print_sizes(table, [v.name for v in chosen if v.is_peer or v.name == "record-heap"])


def run(bench: Bench) -> None:
    compare(bench, variants(bench))
