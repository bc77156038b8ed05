"""Processor time of a preload, with all variants running at once on one core. Whatever slows the
machine then slows each alike, so differences of a percent show even on a shared host."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean, median

import overhead
from harness import Bench, measure, print_table, progress, scratch_folder
from overhead import BASELINE, BESIDE, RINGS, Variant
from programs import Workload


def variants(bench: Bench) -> list[Variant]:
    """A recorder or a peer would want a second core."""
    return [variant for variant in overhead.variants(bench) if not variant.prefix]


def variant_names(bench: Bench) -> list[str]:
    return [variant.name for variant in variants(bench) if not variant.name.endswith(BESIDE)]


def processor_seconds(workload: Workload, variant: Variant) -> float:
    # This binds only the calling thread, and so the program that it starts.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with scratch_folder() as folder:
        env = workload.env | variant.env | {"LIBTRACE_DIR": str(folder / RINGS)}
        return measure(workload.command, folder, env).cpu_seconds


def times_over_untraced(bench: Bench, workload: Workload, chosen: list[Variant]) -> list[float]:
    """For all but the first variant, which is the untraced one."""
    rounds = []
    for number in range(1, bench.rounds + 1):
        progress(f"{workload.name}: round {number} of {bench.rounds}")
        with ThreadPoolExecutor(len(chosen)) as threads:
            untraced, *traced = threads.map(partial(processor_seconds, workload), chosen)
        rounds.append([seconds / untraced for seconds in traced])
    return [median(column) for column in zip(*rounds, strict=True)]


def run(bench: Bench) -> None:
    chosen = [
        variant
        for variant in variants(bench)
        if variant.name == BASELINE or bench.wants(variant.name.removesuffix(BESIDE))
    ]
    table = {w.name: times_over_untraced(bench, w, chosen) for w in bench.workloads}
    table["geometric mean"] = [*map(geometric_mean, zip(*table.values(), strict=True))]
    rows = [["workload", *(variant.name for variant in chosen[1:])]]
    rows += [[name, *(f"{ratio:.3f}" for ratio in ratios)] for name, ratios in table.items()]
    print_table(f"Processor time over the untraced program's, median of {bench.rounds}", rows)
