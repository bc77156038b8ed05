"""Runs libtrace's benchmarks and prints their tables. Use an otherwise idle machine."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Protocol

import attaching
import events
import flatness
import memray_peer
import overhead
import overview_time
import page_size
import queries
import quiet_modes
import reading
import scaling
import scanning
import service
import shared_core
import soak
import stackless
import startup
import verdicts
from harness import Bench, BenchError, progress, tracer_in
from programs import all_workloads


class Benchmark(Protocol):
    """A module with these two functions."""

    def variant_names(self, bench: Bench) -> list[str]: ...

    def run(self, bench: Bench) -> None: ...


BENCHMARKS: dict[str, Benchmark] = {
    "overhead": overhead,
    "shared-core": shared_core,
    "memray": memray_peer,
    "stackless": stackless,
    "flatness": flatness,
    "startup": startup,
    "reading": reading,
    "query": queries,
    "overview": overview_time,
    "scaling": scaling,
    "html": page_size,
    "scan": scanning,
    "verdicts": verdicts,
    "quiet-modes": quiet_modes,
    "service": service,
    "soak": soak,
    "events": events,
    "attach": attaching,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    default_build = Path(__file__).resolve().parents[2] / "build"
    parser.add_argument("--build", type=Path, default=default_build, help="the build folder")
    parser.add_argument("--rounds", type=int, default=5, help="take the best of this many (5)")
    parser.add_argument(
        "--beside",
        type=Path,
        metavar="FOLDER",
        help="where a benchmark can, also measure this other build or installed prefix",
    )
    parser.add_argument(
        "--soak-workers",
        type=int,
        default=Bench.soak_workers,
        metavar="N",
        help="for soak, run this many workers or threads, and reload nginx for each 25 (100000)",
    )
    for kind in ("benchmarks", "workloads", "variants"):
        parser.add_argument(f"--{kind}", metavar="A,B", help=f"only these {kind}")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def choose(kind: str, listed: str | None, known: Collection[str]) -> list[str]:
    names = listed.split(",") if listed else list(known)
    for name in names:
        if name not in known:
            raise BenchError(f"unknown {kind} '{name}': choose from {', '.join(known)}")
    return names


def run_chosen(options: argparse.Namespace) -> None:
    build = options.build.resolve()
    workloads = {workload.name: workload for workload in all_workloads(build)}
    chosen = [workloads[name] for name in choose("workload", options.workloads, workloads)]
    bench = Bench(build, chosen, None, options.rounds)
    bench.soak_workers = options.soak_workers
    bench.beside = tracer_in(options.beside.resolve()) if options.beside else None
    benchmarks = [BENCHMARKS[name] for name in choose("benchmark", options.benchmarks, BENCHMARKS)]
    variants = [name for benchmark in benchmarks for name in benchmark.variant_names(bench)]
    bench.variants = choose("variant", options.variants, variants)
    for benchmark in benchmarks:
        benchmark.run(bench)


def main() -> int:
    try:
        run_chosen(parse_options())
    except BenchError as error:
        progress("")
        print(f"bench: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
