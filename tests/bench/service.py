"""What `sampled` costs a real service: redis-server under redis-benchmark, on loopback."""

import csv
import socket
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import (
    Bench,
    BenchError,
    clean_environment,
    measure,
    print_table,
    progress,
    require,
    scratch_folder,
)

VARIANT = "redis"
HOST = "127.0.0.1"
COMMANDS = ["SET", "GET", "LPUSH", "LPOP"]
REQUESTS = 200_000
KEYS = 100_000


def variant_names(_: Bench) -> list[str]:
    return [VARIANT]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port: int = probe.getsockname()[1]
    return port


@contextmanager
def server(folder: Path, env: dict[str, str]) -> Iterator[int]:
    """Gives the port of a fresh server, once that is listening."""
    port = free_port()
    command = ["redis-server", "--bind", HOST, "--port", str(port), "--save", ""]
    with subprocess.Popen(
        command, cwd=folder, env=clean_environment() | env, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            if not any("Ready to accept connections" in line for line in process.stdout or ()):
                raise BenchError(f"{' '.join(command)} did not start")
            yield port
        finally:
            process.terminate()
            process.communicate()


def throughput(folder: Path, env: dict[str, str], requests: int) -> dict[str, float]:
    """Requests per second, by command."""
    with server(folder, env) as port:
        load = ["-t", ",".join(COMMANDS), "-n", str(requests), "-r", str(KEYS), "--csv"]
        output = measure(["redis-benchmark", "-h", HOST, "-p", str(port), *load], folder).output
    return {row["test"]: float(row["rps"]) for row in csv.DictReader(output.decode().splitlines())}


def sampled_throughput(bench: Bench, requests: int) -> dict[str, float]:
    with scratch_folder() as folder:
        rings = folder / "rings"
        # From version 8 on, Redis calls jemalloc's own functions.
        preload = f"{bench.library}:{bench.build / 'libtrace-jemalloc.so'}"
        env = {"LD_PRELOAD": preload, "LIBTRACE_MODE": "sampled", "LIBTRACE_DIR": str(rings)}
        rates = throughput(folder, env, requests)
        if bench.stats(rings)["allocations"] < requests:
            raise BenchError("the allocations of redis-server did not reach libtrace.so")
    return rates


def untraced_throughput(_: Bench, requests: int) -> dict[str, float]:
    with scratch_folder() as folder:
        return throughput(folder, {}, requests)


def run(bench: Bench, requests: int = REQUESTS) -> None:
    if not bench.wants(VARIANT):
        return
    require("redis-server", "redis-benchmark")
    untraced: list[dict[str, float]] = []
    sampled: list[dict[str, float]] = []
    turns = [(untraced, untraced_throughput), (sampled, sampled_throughput)]
    for number in range(1, bench.rounds + 1):
        progress(f"round {number} of {bench.rounds}: redis")
        for results, take in turns:
            results.append(take(bench, requests))
        turns.reverse()

    best = {
        command: [max(rates[command] for rates in results) for results in (untraced, sampled)]
        for command in COMMANDS
    }
    best["all"] = [statistics.harmonic_mean(column) for column in zip(*best.values(), strict=True)]
    rows = [["command", "untraced", "sampled", "kept"]]
    for command, (plain, traced) in best.items():
        rows.append([command, f"{plain:,.0f}", f"{traced:,.0f}", f"{traced / plain:.1%}"])
    print_table(f"redis-server, requests per second, best of {bench.rounds} (target: 97%)", rows)
