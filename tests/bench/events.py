"""What a program's own events cost, against one call of clock_gettime."""

from dataclasses import dataclass

from harness import Bench, BenchError, measure, print_table, progress, scratch_folder

CLOCK = "clock_gettime"
COUNTER = "counter"


@dataclass
class Variant:
    name: str
    target: float  # for a counter event, in calls of clock_gettime
    mode: str | None  # None without the library
    threads: str = "single"


VARIANTS = [
    Variant("one-thread", 0.7, "full"),
    Variant("two-threads", 1.1, "full", "threaded"),
    Variant("paused-events", 0.1, "paused"),
    Variant("no-library", 0.1, None),
]


def variant_names(_bench: Bench) -> list[str]:
    return [variant.name for variant in VARIANTS]


def run_once(bench: Bench, variant: Variant) -> dict[str, float]:
    """Nanoseconds a call, by the kind of call."""
    command = [str(bench.build / "tests/bench/event_cost"), variant.threads]
    with scratch_folder() as folder:
        env = {"LIBTRACE_DIR": str(folder / "rings")}
        if variant.mode:
            env |= {"LD_PRELOAD": bench.library, "LIBTRACE_MODE": variant.mode}
        lines = measure(command, folder, env).output.decode().splitlines()
        costs = {name: float(figure) for name, figure in map(str.split, lines)}
        written = costs.pop("events")
        if variant.mode == "full" and bench.stats(folder / "rings")["events"] < written:
            raise BenchError(f"{variant.name}: not every event reached the ring")
    return costs


def run(bench: Bench) -> None:
    rows: list[list[str]] = []
    for variant in (v for v in VARIANTS if bench.wants(v.name)):
        progress(f"events, {variant.name}")
        runs = [run_once(bench, variant) for _ in range(bench.rounds)]
        best = {kind: min(costs[kind] for costs in runs) for kind in runs[0]}
        if not rows:
            rows.append(["variant", *best, f"{COUNTER}/{CLOCK}", "target"])
        share = f"{best[COUNTER] / best[CLOCK]:.2f}"
        rows.append(
            [variant.name, *(f"{ns:.1f}" for ns in best.values()), share, f"{variant.target}"]
        )
    if rows:
        print_table(f"Nanoseconds for one of a program's own events, best of {bench.rounds}", rows)
