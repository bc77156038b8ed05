"""What the HTML export of a great many stacks costs, and whether its figures stay exact."""

import base64
import json
import re
import zlib
from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, scratch_folder

# The program allocates from two to the power of this many stacks.
DEPTHS = [17, 20]
SOURCE = Path(__file__).resolve().parents[1] / "programs/dashboard/many_stacks.c"


def variant_names(bench: Bench) -> list[str]:
    return []


def allocations_in(page: Path) -> int:
    (packed,) = re.findall(r'<script id="snapshot"[^>]*>([^<]*)<', page.read_text())
    snapshot = json.loads(zlib.decompress(base64.b64decode(packed)))
    metric = [each["name"] for each in snapshot["metrics"]].index("allocations")
    amounts = [branch["amounts"] for branch in snapshot["branches"]]
    return sum(own[i + 2] for own in amounts for i in range(0, len(own), 3) if own[i] == metric)


def export(bench: Bench, depth: int, folder: Path) -> list[str]:
    progress(f"{2**depth:,} stacks")
    program, trace, page = (folder / name for name in ("stacks", "stacks.trace", "stacks.html"))
    measure(["gcc", "-g", f"-DDEPTH={depth}", str(SOURCE), "-o", str(program)], folder)
    env = {"LIBTRACE_DIR": str(folder / "rings")}
    measure([bench.reader, "record", "-o", str(trace), "--", str(program)], folder, env)
    command = [bench.reader, "export", "-o", str(page), str(trace)]
    runs = [measure(command, folder) for _ in range(bench.rounds)]
    if allocations_in(page) != 2**depth:
        raise BenchError(f"the page has {allocations_in(page):,} of {2**depth:,} allocations")
    return [
        f"{2**depth:,}",
        f"{min(run.cpu_seconds for run in runs):.2f}",
        f"{max(run.peak_rss_bytes for run in runs) / 2**20:.0f}",
        f"{page.stat().st_size / 1e6:.1f}",
    ]


def run(bench: Bench) -> None:
    with scratch_folder() as folder:
        rows = [export(bench, depth, folder) for depth in DEPTHS]
    heading = ["stacks", "CPU seconds", "peak RSS, MiB", "page, MB"]
    print_table("HTML export (target: 256 MiB for a million stacks)", [heading, *rows])
