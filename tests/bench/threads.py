"""Whether threads that allocate at the same time slow each other's tracing."""

from harness import Bench, measure, print_table, progress, scratch_folder

WORKLOADS = ("churn1", "churn2")


def variant_names(_: Bench) -> list[str]:
    return []


def best_seconds(bench: Bench, commands: list[list[str]], env: dict[str, str]) -> list[float]:
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(bench.rounds):
        for command, taken in zip(commands, times, strict=True):
            progress(" ".join(command[1:]))
            with scratch_folder() as folder:
                taken.append(measure(command, folder, env | {"LIBTRACE_DIR": str(folder)}).seconds)
    return [min(taken) for taken in times]


def run(bench: Bench) -> None:
    commands = [workload.command for workload in bench.workloads if workload.name in WORKLOADS]
    if len(commands) < len(WORKLOADS):
        return
    rows = [["churn", "1 thread", "2 threads", "ratio"]]
    variants: dict[str, dict[str, str]] = {"untraced": {}, "full": {"LD_PRELOAD": bench.library}}
    for name, env in variants.items():
        one, two = best_seconds(bench, commands, env)
        rows.append([name, f"{one:.3f}", f"{two:.3f}", f"{two / one:.2f}"])
    print_table(f"Seconds for each thread, best of {bench.rounds} (target: 1.1)", rows)
