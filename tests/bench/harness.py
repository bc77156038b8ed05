"""What benchmarks share: the user's choices, running and timing a command, and tables."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs import Workload

# Settings that would change what is measured, or let heaptrack open its window.
CLEARED_VARIABLES = ("LIBTRACE_", "LD_PRELOAD", "DEBUGINFOD_", "DISPLAY", "WAYLAND_DISPLAY")


class BenchError(Exception):
    """A benchmark cannot give a true figure. The message says why."""


@dataclass
class Tracer:
    """A build of libtrace. Only its own reader is sure to read what its library writes."""

    library: str
    reader: str

    def stats(self, source: Path) -> dict[str, Any]:
        with scratch_folder() as folder:
            output = measure([self.reader, "stats", "--json", str(source)], folder).output
        totals: dict[str, Any] = json.loads(output)
        return totals


def tracer_in(folder: Path) -> Tracer:
    """`folder` is a build folder or an installed prefix."""
    for reader in folder / "tracereader", folder / "bin/tracereader":
        if reader.is_file():
            with scratch_folder() as scratch:
                library = measure([str(reader), "--libpath"], scratch).output
            return Tracer(os.fsdecode(library).rstrip("\n"), str(reader))
    raise BenchError(f"there is no tracereader in {folder}, nor in its bin/")


@dataclass
class Bench:
    build: Path
    workloads: list[Workload]
    variants: list[str] | None  # None for all
    rounds: int
    beside: Tracer | None = None  # another build, to compare with
    soak_workers: int = 100_000

    @property
    def library(self) -> str:
        return str(self.build / "libtrace.so")

    @property
    def reader(self) -> str:
        return str(self.build / "tracereader")

    @property
    def tracer(self) -> Tracer:
        return Tracer(self.library, self.reader)

    @property
    def servers(self) -> Path:
        """Where ./bootstrap has unpacked nginx, Redis and LTTng's tools."""
        return self.build / "servers"

    @property
    def peers(self) -> Path:
        """Where ./bootstrap has installed conda-forge's tracers, if it could."""
        return self.build / "peers"

    def heaptracks(self) -> dict[str, str]:
        """The command of each release that is installed. Its reader has `_print` appended."""
        newer = self.peers / "heaptrack/bin/heaptrack"
        return {"heaptrack": "heaptrack"} | (
            {"heaptrack-1.5": str(newer)} if newer.exists() else {}
        )

    def __post_init__(self) -> None:
        os.environ["PATH"] = f"{self.servers}/usr/bin:{self.servers}/usr/sbin:{os.environ['PATH']}"

    def wants(self, variant: str) -> bool:
        return self.variants is None or variant in self.variants

    def stats(self, source: Path) -> dict[str, Any]:
        return self.tracer.stats(source)


@dataclass
class Measurement:
    seconds: float
    peak_rss_bytes: int
    output: bytes
    cpu_seconds: float  # user and system


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="libtrace-bench-") as name:
        yield Path(name)


def require(*programs: str) -> None:
    if missing := sorted({program for program in programs if not shutil.which(program)}):
        raise BenchError(f"missing {', '.join(missing)}: ./bootstrap bench installs them")


def clean_environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith(CLEARED_VARIABLES)}


def measure(command: Sequence[str], folder: Path, env: dict[str, str] | None = None) -> Measurement:
    """Runs `command` in `folder`, with `env` added for it alone."""
    # A child of ours would start with our peak RSS as its own, so GNU time stands between.
    require("time")
    report = folder / "peak-rss"
    settings = [f"{name}={value}" for name, value in (env or {}).items()]
    wrapped = ["time", "--format=%M %U %S", f"--output={report}", "env", *settings, *command]
    clean = clean_environment()

    start = time.perf_counter()
    result = subprocess.run(
        wrapped, cwd=folder, env=clean, stdin=subprocess.DEVNULL, capture_output=True
    )
    seconds = time.perf_counter() - start
    if result.returncode:
        errors = result.stderr.decode(errors="replace")
        raise BenchError(f"{' '.join(command)} exited with {result.returncode}:\n{errors}")
    kibibytes, user, system = report.read_text().split()
    return Measurement(seconds, int(kibibytes) * 1024, result.stdout, float(user) + float(system))


def progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown that is also aligned as text. The first row is the heading."""
    progress("")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{title}\n")
    for name, *figures in [rows[0], rule, *rows[1:]]:
        cells = [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        print(f"| {' | '.join(cells)} |")
