"""How fast `query` groups the blocks of a large recording, and in how much memory."""

import json

from harness import Bench, BenchError, measure, print_table, progress, scratch_folder
from programs import Workload
from reading import record, seconds_and_memory

BLOCKS = 10_000_000
LIVE_BLOCKS = {"blocks-100k-live": 100_000, "blocks-all-live": BLOCKS}
GROUPINGS = ["function, file, line", "size"]


def variant_names(_: Bench) -> list[str]:
    return list(LIVE_BLOCKS)


def rows_for(bench: Bench, variant: str) -> list[list[str]]:
    live = LIVE_BLOCKS[variant]
    hoard = [str(bench.build / "tests/bench/hoard"), str(live), str(2 * BLOCKS - live)]
    rows = []
    with scratch_folder() as folder:
        progress(f"recording {variant}")
        file = folder / "hoard.trace"
        record(bench.tracer, Workload(variant, hoard), file, live)
        for grouping in GROUPINGS:
            progress(f"grouping {variant} by {grouping}")
            sql = f"SELECT count(*) AS blocks, sum(size) FROM blocks GROUP BY {grouping}"
            command = [bench.reader, "query", "--json", sql, str(file)]
            runs = [measure(command, folder) for _ in range(bench.rounds)]
            if sum(group["blocks"] for group in json.loads(runs[0].output)) < BLOCKS:
                raise BenchError(f"the groups of {variant} lack blocks")
            seconds, memory = seconds_and_memory(runs)
            rows.append([variant, grouping, f"{seconds:.2f}", f"{memory:.0f}"])
    return rows


def run(bench: Bench) -> None:
    rows = [row for name in LIVE_BLOCKS if bench.wants(name) for row in rows_for(bench, name)]
    title = "query over 10 million blocks (targets: 10 s; 512 MiB)"
    print_table(title, [["trace", "grouped by", "seconds", "MiB"], *rows])
