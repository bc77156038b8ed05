"""Weeks of a service in minutes: `serve -p` beside a server that recycles its workers, nginx with
reloads, and a server with a thread for each connection. Nothing may grow between the first and the
last tenth."""

import http.client
import os
import re
import signal
import statistics
import subprocess
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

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
from service import HOST, free_port

STEPS = 100
MIB = 1 << 20
NGINX_WORKERS = 4
# The reader keeps the latest few hundred ended workers apart. With this many reloads for the usual
# number of workers, it has all of those by the first tenth.
WORKERS_PER_RELOAD = 25
# Each budget is full within the first twentieth of the usual run.
RECYCLING_BUDGET, NGINX_BUDGET = "64M", "8M"
# A lasting process fills its own ring too, which at the default size would take the whole run.
RING_SIZE = "256K"
PATIENCE_SECONDS = 30
# Enough for each of the reader's server threads to have touched its stack and buffers.
WARMING_SCRAPES = 200
# A new worker is still growing, and the reader measures RSS only every 20 ms or so.
SETTLING_SECONDS = 0.1


@dataclass
class Server:
    pid: int
    take_step: Callable[[], None]


def variant_names(_: Bench) -> list[str]:
    return list(SERVERS)


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        command,
        env=clean_environment() | env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionError):
            if condition():
                return
        time.sleep(0.01)
    raise BenchError(f"waited in vain for {what}")


def get(port: int, path: str) -> str:
    connection = http.client.HTTPConnection(HOST, port, timeout=2 * PATIENCE_SECONDS)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != http.HTTPStatus.OK:
            raise BenchError(f"{path} gave status {response.status}")
        return response.read().decode()
    finally:
        connection.close()


def children_of(pid: int) -> set[int]:
    return set(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def own_resident_bytes(pid: int) -> int:
    """Without its ring, as libtrace counts it."""
    smaps = Path(f"/proc/{pid}/smaps").read_text()
    ring = re.findall(r"\.ring\n(?:.*\n)*?Rss: +(\d+) kB", smaps)
    return resident_bytes(pid) - 1024 * sum(map(int, ring))


@contextmanager
def recycling(program: str, bench: Bench, _: Path, env: dict[str, str]) -> Iterator[Server]:
    command = [str(bench.build / "tests/bench" / program)]
    with running(command, env | {"LIBTRACE_BUDGET": RECYCLING_BUDGET}) as process:

        def recycle(count: int) -> None:
            print(count, file=process.stdin, flush=True)
            if not process.stdout or not process.stdout.readline():
                raise BenchError("the recycling server has ended")

        recycle(0)
        yield Server(process.pid, lambda: recycle(max(bench.soak_workers // STEPS, 1)))


@contextmanager
def nginx(bench: Bench, folder: Path, env: dict[str, str]) -> Iterator[Server]:
    require("nginx")
    port = free_port()
    folders = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    # Otherwise root's workers become nobody, who may not write to the trace folder.
    (folder / "nginx.conf").write_text(
        ("user root;" if os.geteuid() == 0 else "")
        + f"daemon off; worker_processes {NGINX_WORKERS}; pid nginx.pid; events {{}}\n"
        + "http { access_log off;\n"
        + "".join(f"{name}_temp_path {name};\n" for name in folders)
        + f"server {{ listen {HOST}:{port}; return 200 hello; }} }}\n"
    )
    command = ["nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
    with running(command, env | {"LIBTRACE_BUDGET": NGINX_BUDGET}) as process:

        def await_workers(old: set[int]) -> None:
            def are_new(workers: set[int]) -> bool:
                return len(workers) == NGINX_WORKERS and not workers & old

            wait_until(lambda: are_new(children_of(process.pid)) and get(port, "/"), "nginx")

        def reload() -> None:
            for _ in range(max(bench.soak_workers // WORKERS_PER_RELOAD // STEPS, 1)):
                old = children_of(process.pid)
                process.send_signal(signal.SIGHUP)
                await_workers(old)
                for _ in range(20):
                    get(port, "/")

        await_workers(set())
        yield Server(process.pid, reload)


SERVERS: dict[str, Callable[[Bench, Path, dict[str, str]], AbstractContextManager[Server]]] = {
    "recycling": partial(recycling, "recycle"),
    "nginx": nginx,
    "threads": partial(recycling, "connections"),
}


def by_pid(metrics: str, name: str) -> dict[int, int]:
    lines = re.findall(rf'^{name}{{.*?\bpid="(\d+)".*}} (\d+)$', metrics, re.MULTILINE)
    return {int(pid): int(value) for pid, value in lines}


def take_sample(server: Server, reader_pid: int, port: int, rings: Path) -> dict[str, float]:
    pids = {server.pid, *children_of(server.pid)}

    def lists_those_running() -> bool:
        listed = by_pid(get(port, "/metrics"), "libtrace_running")
        return {pid for pid, runs in listed.items() if runs} == pids

    wait_until(lists_those_running, "/metrics to list the processes that /proc does")
    time.sleep(SETTLING_SECONDS)
    metrics = get(port, "/metrics")
    # An idle reader looks for questions now and then. Right after an answer, that wait is whole.
    seconds = statistics.median(timeit.repeat(lambda: get(port, "/metrics"), number=1, repeat=3))
    rss = by_pid(metrics, "libtrace_rss_bytes")
    return {
        "reader's RSS, MiB": resident_bytes(reader_pid) / MIB,
        "folder, MiB": sum(file.stat().st_blocks for file in rings.iterdir()) * 512 / MIB,
        "series": len(re.findall(r"^\w", metrics, re.MULTILINE)),
        "scrape, ms": 1000 * seconds,
        "RSS in /metrics, MiB": sum(rss.get(pid, 0) for pid in pids) / MIB,
        "RSS in /proc, MiB": sum(map(own_resident_bytes, pids)) / MIB,
    }


def soak(bench: Bench, name: str, steps: int) -> None:
    samples = []
    with scratch_folder() as folder:
        rings = folder / "rings"
        env = {"LD_PRELOAD": bench.library, "LIBTRACE_DIR": str(rings), "LIBTRACE_SIZE": RING_SIZE}
        with SERVERS[name](bench, folder, env) as server:
            process = ["-p", str(server.pid)]
            with running([bench.reader, "serve", *process], {}) as reader:
                port = urlsplit(reader.stdout.readline() if reader.stdout else "").port
                if not port:
                    raise BenchError("serve did not start")
                for _ in range(WARMING_SCRAPES):
                    get(port, "/metrics")
                for step in range(steps):
                    progress(f"{name}: step {step + 1} of {steps}")
                    server.take_step()
                    samples.append(take_sample(server, reader.pid, port, rings))
            report = measure([bench.reader, "report", "--by", "leaks", *process], folder)

    tenth = max(steps // 10, 1)
    rows = [["figure", "first tenth", "last tenth", "last/first"]]
    for figure in samples[0]:
        # The first half of the first tenth fills the budget.
        first, last = (
            statistics.median(sample[figure] for sample in part)
            for part in (samples[tenth // 2 : tenth], samples[-tenth:])
        )
        rows.append([figure, f"{first:,.1f}", f"{last:,.1f}", f"{last / (first or 1):.2f}"])
    print_table(f"{name}, medians; `report -p` then took {report.seconds:.2f} s", rows)


def run(bench: Bench, steps: int = STEPS) -> None:
    for name in filter(bench.wants, variant_names(bench)):
        soak(bench, name, steps)
