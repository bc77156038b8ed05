"""How long `report` takes over a recording, beside heaptrack_print over its own."""

from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, require, scratch_folder
from programs import Workload

WORKLOADS = ("python", "clang")


def variant_names(bench: Bench) -> list[str]:
    return []


def record_both(bench: Bench, workload: Workload, folder: Path) -> list[list[str]]:
    """Returns the commands that read the recordings: ours, then heaptrack's."""
    env = workload.env | {"LIBTRACE_DIR": str(folder / "rings")}
    measure([bench.reader, "record", "-o", "run.trace", "--", *workload.command], folder, env)
    if not bench.stats(folder / "run.trace")["complete"]:
        raise BenchError(f"the recording of {workload.name} is incomplete")
    measure(["heaptrack", "-o", "peer", *workload.command], folder, workload.env)
    (peer,) = folder.glob("peer.*")
    return [[bench.reader, "report", "run.trace"], ["heaptrack_print", peer.name]]


def compare(bench: Bench, workload: Workload) -> list[str]:
    with scratch_folder() as folder:
        progress(f"recording {workload.name}")
        commands = record_both(bench, workload, folder)
        rounds = [[measure(command, folder) for command in commands] for _ in range(bench.rounds)]
    ours, peers = zip(*rounds, strict=True)
    wall = [min(run.seconds for run in runs) for runs in (ours, peers)]
    cpu = [min(run.cpu_seconds for run in runs) for runs in (ours, peers)]
    figures = [*wall, wall[0] / wall[1], *cpu, cpu[0] / cpu[1]]
    return [workload.name, *(f"{figure:.2f}" for figure in figures)]


def run(bench: Bench) -> None:
    workloads = [workload for workload in bench.workloads if workload.name in WORKLOADS]
    if not workloads:
        return
    require("heaptrack", "heaptrack_print", *(workload.command[0] for workload in workloads))
    heading = ["workload", "report", "heaptrack_print", "ratio", "CPU", "peer's CPU", "CPU ratio"]
    rows = [compare(bench, workload) for workload in workloads]
    print_table(f"Seconds for an overview, best of {bench.rounds} (target: 1)", [heading, *rows])
