"""Whether a call costs the same with many threads, a larger heap and more stacks."""

from dataclasses import dataclass

from harness import Bench, Measurement, measure, print_table, progress, scratch_folder

CALLS = 16_000_000
MODES = ("full", "heap")
MIB = 1 << 20


@dataclass
class Case:
    name: str
    command: list[str]
    calls: int


def variant_names(_: Bench) -> list[str]:
    return []


def all_cases(bench: Bench) -> list[Case]:
    churn, hoard, paths = (f"{bench.build}/tests/bench/{n}" for n in ("churn", "hoard", "paths"))
    return [
        *(
            Case(f"{count} threads", [churn, str(count), str(CALLS // 2 // count), "24"], CALLS)
            for count in (1, 2, 8, 64)
        ),
        *(
            Case(f"{count:,} live blocks", [hoard, str(count), str(2 * CALLS)], 2 * CALLS)
            for count in (CALLS // 16, CALLS // 16 * 10)
        ),
        *(
            Case(f"{count:,} stacks", [paths, str(count), str(CALLS // 2)], CALLS)
            for count in (10_000, 100_000)
        ),
    ]


def run_in(bench: Bench, case: Case, mode: str | None) -> Measurement:
    with scratch_folder() as folder:
        env = {"LD_PRELOAD": bench.library, "LIBTRACE_MODE": mode} if mode else {}
        return measure(case.command, folder, env | {"LIBTRACE_DIR": str(folder)})


def row_of(bench: Bench, case: Case) -> list[str]:
    progress(case.name)
    rounds = [
        {mode: run_in(bench, case, mode) for mode in (None, *MODES)} for _ in range(bench.rounds)
    ]
    plain, *traced = (
        min((runs[mode] for runs in rounds), key=lambda run: run.cpu_seconds)
        for mode in (None, *MODES)
    )
    return [
        case.name,
        f"{plain.cpu_seconds / case.calls * 1e9:.1f}",
        *(f"{(run.cpu_seconds - plain.cpu_seconds) / case.calls * 1e9:.1f}" for run in traced),
        f"{plain.peak_rss_bytes / MIB:.1f}",
        f"{(traced[-1].peak_rss_bytes - plain.peak_rss_bytes) / MIB:.1f}",
    ]


def run(bench: Bench) -> None:
    heading = ["case", "untraced", *(f"{mode} adds" for mode in MODES), "RSS, MiB", "heap adds"]
    rows = [row_of(bench, case) for case in all_cases(bench)]
    print_table(f"Processor nanoseconds a call, best of {bench.rounds}", [heading, *rows])
