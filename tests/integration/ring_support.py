"""What the tests of the shim and its rings share."""

import contextlib
import fcntl
import functools
import os
import platform
import subprocess
from collections import Counter

import pytest
from support import BUILD, LIBTRACE, TOP, environment, require, run

KIB, MIB = 1 << 10, 1 << 20

# The sizes that the programs in tests/programs/ring use, and their runtimes do not.
MARKED = ("--min-size", 7001, "--max-size", 7099)

# With one arena and no cache, a block that one thread frees is the next that any thread gets.
QUICK_REUSE = {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0"}

CROSS_COMPILER = "aarch64-linux-gnu-gcc"
QEMU = ["qemu-aarch64", "-cpu", "max,pauth-impdef=on", "-L", "/usr/aarch64-linux-gnu"]


class Native:
    is_emulated = False
    emulator = []

    def __init__(self, program, trace):
        self.program = program
        self.trace = trace


@functools.cache
def cross_build():
    """Brings the aarch64 build within the build folder up to date, and returns its folder."""
    require(CROSS_COMPILER, QEMU[0])
    if (TOP / "config.status").exists():
        pytest.skip("a second build needs the first to be outside the source folder")
    folder = BUILD / "aarch64"
    folder.mkdir(exist_ok=True)
    clean = dict.fromkeys(("CC", "CXX", "CFLAGS", "LDFLAGS", "MAKEFLAGS"))
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "Makefile").exists():
            options = ["--host=aarch64-linux-gnu", "--disable-reader", "--enable-werror"]
            run(TOP / "configure", *options, cwd=folder, env=clean)
        run("make", "libtrace.so", cwd=folder, env=clean, timeout=600)
    return folder


class Emulated:
    """qemu-user ignores madvise, so this is also how a kernel before 4.14 looks to the shim."""

    is_emulated = True
    emulator = QEMU

    def __init__(self, program, trace):
        if platform.machine() == "aarch64":
            pytest.skip("aarch64 is the native machine")
        self.library = cross_build() / "libtrace.so"
        self.program = functools.partial(program, compiler=CROSS_COMPILER)
        self.trace_natively = trace

    def trace(self, *command, env=None, **options):
        emulator = [*QEMU, "-E", f"LD_PRELOAD={self.library}"]
        env = {"LD_PRELOAD": None, **(env or {})}
        return self.trace_natively(*emulator, *command, env=env, **options)


def preloaded(**settings):
    """The environment for a program that the test starts itself: preloaded(size="32K")."""
    variables = {f"LIBTRACE_{name.upper()}": value for name, value in settings.items()}
    return {"LD_PRELOAD": LIBTRACE, **variables}


def repeats(name, default):
    """How often to repeat something, which LIBTRACE_TEST_<name> raises for a thorough run."""
    return int(os.environ.get(f"LIBTRACE_TEST_{name}", default))


def of_kind(events, *kinds):
    return [event for event in events if event["event"] in kinds]


def pick(entry, *keys):
    return tuple(entry[key] for key in keys)


def handover_calls(threads, rounds):
    """The allocations, and so also the frees, of marked sizes that handover.c makes."""
    return 8 + threads * (rounds + rounds // 2)


def replay(events):
    """Asserts that the events of one process could have happened in this order."""
    live = set()
    times = [event["time_ns"] for event in events]
    assert times == sorted(times)
    for event in of_kind(events, "alloc", "realloc", "free"):
        if event["event"] != "alloc":
            live.remove(event.get("old_address", event["address"]))
        if event["event"] != "free":
            assert event["address"] not in live, event
            live.add(event["address"])


def calls_by_thread(events):
    """Delivered and lost events of each thread, without those that a reader adds."""
    counts = Counter()
    for event in events:
        is_main_rss = event["event"] == "rss" and event["tid"] == event["pid"]
        # A live reader splits a realloc whose thread is held up within it.
        is_first_half = event["event"] == "free" and event["call"] == "realloc"
        if not is_main_rss and not is_first_half:
            counts[event["tid"]] += event.get("count", 1)
    return counts


@contextlib.contextmanager
def lingering(*command, env=None, **options):
    """Runs a preloaded program that prints "ready", and then ends when its input does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = environment({"LD_PRELOAD": LIBTRACE, **(env or {})})
    with subprocess.Popen(list(map(str, command)), env=env, **pipes, **options) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process
