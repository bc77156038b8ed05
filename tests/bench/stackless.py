"""What `events` mode adds to churn, beside LTTng-UST's malloc wrapper: neither takes stacks."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, BenchError, measure, print_table, progress, require, scratch_folder

PEER = "lttng"
WRAPPER = "liblttng-ust-libc-wrapper.so.1"
DAEMON_SECONDS = 10


def variant_names(_: Bench) -> list[str]:
    return [PEER]


def lttng(home: Path, *arguments: str, check: bool = True) -> bool:
    command = ["lttng", "--no-sessiond", *arguments]
    env = os.environ | {"LTTNG_HOME": str(home)}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    if check and result.returncode:
        raise BenchError(f"{' '.join(command)} failed: {result.stderr.strip()}")
    return result.returncode == 0


@contextmanager
def session_daemon(bench: Bench, home: Path) -> Iterator[None]:
    """Root has one daemon for the whole machine, which may be running already."""
    if lttng(home, "list", check=False):
        yield
        return
    env = os.environ | {"LTTNG_HOME": str(home)}
    for consumer in bench.servers.rglob("lttng-consumerd"):
        env["LTTNG_CONSUMERD64_BIN"] = str(consumer)
        env["LTTNG_SESSION_CONFIG_XSD_PATH"] = str(bench.servers / "usr/share/xml/lttng")
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], env=env)
    try:
        deadline = time.monotonic() + DAEMON_SECONDS
        while not lttng(home, "list", check=time.monotonic() > deadline):
            time.sleep(0.1)
        yield
    finally:
        daemon.terminate()
        daemon.wait()


def seconds_under_lttng(command: list[str], home: Path) -> float:
    with scratch_folder() as folder:
        output = folder / "trace"
        lttng(home, "create", folder.name, f"--output={output}")
        try:
            lttng(home, "enable-channel", "-u", "--subbuf-size=4M", "--num-subbuf=8", "calls")
            lttng(home, "enable-event", "-u", "-c", "calls", "lttng_ust_libc:*")
            lttng(home, "start")
            run = measure(command, folder, {"LD_PRELOAD": WRAPPER, "LTTNG_HOME": str(home)})
        finally:
            lttng(home, "destroy", folder.name)
        if sum(file.stat().st_size for file in output.rglob("calls_*")) < 2**20:
            raise BenchError("LTTng recorded no calls")
    return run.seconds


def seconds_with(command: list[str], env: dict[str, str]) -> float:
    with scratch_folder() as folder:
        return measure(command, folder, env | {"LIBTRACE_DIR": str(folder)}).seconds


def run(bench: Bench) -> None:
    commands = [workload.command for workload in bench.workloads if workload.name == "churn1"]
    if not commands or not bench.wants(PEER):
        return
    require("lttng", "lttng-sessiond")
    (churn,) = commands
    ours = {"LD_PRELOAD": bench.library, "LIBTRACE_MODE": "events"}
    progress("churn without stacks")
    with scratch_folder() as home, session_daemon(bench, home):
        rounds = [
            (seconds_with(churn, {}), seconds_with(churn, ours), seconds_under_lttng(churn, home))
            for _ in range(bench.rounds)
        ]
    plain, events, peer = (min(times[variant] for times in rounds) for variant in range(3))
    figures = [plain, events, peer, (events - plain) / (peer - plain)]
    heading = ["workload", "untraced", "events", "LTTng-UST", "added time over LTTng's"]
    print_table(
        f"Seconds without stacks, best of {bench.rounds} (target: 0.333)",
        [heading, ["churn1", *(f"{figure:.3f}" for figure in figures)]],
    )
