"""What `attach` costs beside a preload, and whether rounds of attach and detach do any harm."""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import service
from harness import (
    Bench,
    BenchError,
    clean_environment,
    print_table,
    progress,
    require,
    scratch_folder,
)
from programs import Workload

ROUNDS = 1000
MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1.0, "s": 1e3}

BUSY_PYTHON = """if True:
    import json, sys, threading
    def work():
        while reader.is_alive():
            value = {str(n): [bytes(n).hex()] * 3 for n in range(600)}
            assert json.loads(json.dumps(value)) == value
    reader = threading.Thread(target=sys.stdin.read)
    reader.start()
    print(flush=True)
    work()
    print("intact")
"""


def variant_names(_: Bench) -> list[str]:
    return ["attached", *(f"{name}-rounds" for name in SUBJECTS)]


def start(command: Sequence[str], folder: Path, env: dict[str, str]) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, cwd=folder, env=clean_environment() | env, stdin=pipe, stdout=pipe, bufsize=0
    )


def wait_for_line(process: subprocess.Popen[bytes]) -> None:
    if not process.stdout or not process.stdout.readline():
        raise BenchError(f"{process.args!r} did not start")


def run_reader(
    bench: Bench,
    command: str,
    pid: int,
    rings: Path,
    mode: str = "full",
    kill_after: float | None = None,
) -> subprocess.CompletedProcess[str] | None:
    """None if it was killed."""
    words = [bench.reader, command, "-p", str(pid)]
    env = clean_environment() | {"LIBTRACE_DIR": str(rings), "LIBTRACE_MODE": mode}
    try:
        return subprocess.run(words, env=env, capture_output=True, text=True, timeout=kill_after)
    except subprocess.TimeoutExpired:
        return None


def pause_ms(result: subprocess.CompletedProcess[str] | None) -> float:
    found = re.search(r"at most ([\d.]+) (\S+)", result.stdout) if result else None
    if not found:
        raise BenchError(f"tracereader failed: {result.stderr if result else 'killed'}")
    return float(found[1]) * MILLISECONDS[found[2]]


def seconds_of(bench: Bench, workload: Workload, way: str) -> float:
    gate = str(bench.build / "tests/bench/gate.so")
    with scratch_folder() as folder:
        rings = folder / "rings"
        preload = f"{bench.library}:{gate}" if way == "preload" else gate
        env = workload.env | {"LD_PRELOAD": preload, "LIBTRACE_DIR": str(rings)}
        with start(workload.command, folder, env) as process:
            wait_for_line(process)
            if way == "attached":
                pause_ms(run_reader(bench, "attach", process.pid, rings))
            began = time.perf_counter()
            process.communicate(b"\n")
            seconds = time.perf_counter() - began
        if process.returncode or (way != "untraced" and not bench.stats(rings)["allocations"]):
            raise BenchError(f"{workload.name} failed, or was not traced, when {way}")
    return seconds


def compare_with_preload(bench: Bench) -> None:
    require(*(workload.command[0] for workload in bench.workloads))
    ways = ["untraced", "preload", "attached"]
    rows = [["workload", *ways, "added, attached/preload"]]
    ratios = []
    for workload in bench.workloads:
        progress(f"attach: {workload.name}")
        rounds = [[seconds_of(bench, workload, way) for way in ways] for _ in range(bench.rounds)]
        plain, preload, attached = best = [min(column) for column in zip(*rounds, strict=True)]
        ratios.append((attached - plain) / (preload - plain))
        rows.append([workload.name, *(f"{each:.3f}" for each in best), f"{ratios[-1]:.2f}"])
    rows.append(["median", "", "", "", f"{statistics.median(ratios):.2f}"])
    print_table(f"Seconds from main to the end, best of {bench.rounds} (target: 1.2)", rows)


@contextmanager
def until_intact(command: Sequence[str], folder: Path, greeting: bytes) -> Iterator[int]:
    with start(command, folder, {"PYTHONMALLOC": "malloc"}) as process:
        os.write(process.stdin.fileno() if process.stdin else -1, greeting)
        wait_for_line(process)
        yield process.pid
        if (process.communicate()[0], process.returncode) != (b"intact\n", 0):
            raise BenchError(f"{command[0]} was harmed: its status is {process.returncode}")


def busy_threads(bench: Bench, folder: Path) -> AbstractContextManager[int]:
    return until_intact([str(bench.build / "tests/bench/restless"), "4"], folder, b"\n")


def busy_python(_: Bench, folder: Path) -> AbstractContextManager[int]:
    return until_intact([sys.executable, "-c", BUSY_PYTHON], folder, b"")


@contextmanager
def loaded_redis(_: Bench, folder: Path) -> Iterator[int]:
    require("redis-server", "redis-benchmark", "redis-cli")
    with service.server(folder, {}) as port:
        address = ["-h", service.HOST, "-p", str(port)]

        def ask(*words: str) -> str:
            command = ["redis-cli", *address, *words]
            return subprocess.run(command, capture_output=True, text=True, check=False).stdout

        ask("SET", "witness", "intact")
        load = ["redis-benchmark", *address, "-l", "-t", "SET,GET,LPUSH,LPOP", "-r", "100000"]
        with subprocess.Popen(load, stdout=subprocess.DEVNULL) as client:
            try:
                yield int(re.findall(r"process_id:(\d+)", ask("INFO", "server"))[0])
                if client.poll() is not None or ask("GET", "witness") != "intact\n":
                    raise BenchError("redis-server was harmed, or its client got an error")
            finally:
                client.terminate()


SUBJECTS: dict[str, Callable[[Bench, Path], AbstractContextManager[int]]] = {
    "threads": busy_threads,
    "redis": loaded_redis,
    "python": busy_python,
}


@dataclass
class Rounds:
    pauses_ms: list[float] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # that each command last took
    kills: int = 0


def take_step(bench: Bench, command: str, pid: int, rings: Path, rounds: Rounds) -> None:
    """Half of the time, a first try is killed at a random moment of the time that it takes."""
    mode = random.choice(["full", "heap", "sampled"])
    if random.random() < 0.5:
        limit = random.uniform(0, rounds.seconds.get(command, 0.02))
        result = run_reader(bench, command, pid, rings, mode, kill_after=limit)
        if result:
            rounds.pauses_ms.append(pause_ms(result))
            return
        rounds.kills += 1
    began = time.perf_counter()
    result = run_reader(bench, command, pid, rings, mode)
    if not result or not re.search("attached already|nothing is attached", result.stderr):
        rounds.pauses_ms.append(pause_ms(result))
        rounds.seconds[command] = time.perf_counter() - began


def go_round(bench: Bench, name: str, count: int) -> list[str]:
    rounds = Rounds()
    with scratch_folder() as folder, SUBJECTS[name](bench, folder) as pid:
        rings = folder / "rings"
        for number in range(1, count + 1):
            progress(f"attach: {name}, round {number} of {count}")
            take_step(bench, "attach", pid, rings, rounds)
            time.sleep(random.uniform(0, 0.01))
            take_step(bench, "detach", pid, rings, rounds)
            shutil.rmtree(rings, ignore_errors=True)
    pauses = sorted(rounds.pauses_ms)
    shares = [pauses[int(share * (len(pauses) - 1))] for share in (0.5, 0.99, 1)]
    return [name, f"{count:,}", f"{rounds.kills:,}", *(f"{pause:.1f}" for pause in shares)]


def run(bench: Bench, count: int = ROUNDS) -> None:
    if bench.wants("attached"):
        compare_with_preload(bench)
    rows = [go_round(bench, name, count) for name in SUBJECTS if bench.wants(f"{name}-rounds")]
    if rows:
        heading = ["unharmed", "rounds", "readers killed", "median pause", "99%", "longest"]
        print_table("Rounds of attach and detach; pauses in ms (target: 50)", [heading, *rows])
