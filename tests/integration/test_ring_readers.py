"""Reading rings while they are written."""

import contextlib
import json
import random
import shutil
import signal
import subprocess

import pytest
from recording_support import started
from ring_support import (
    MARKED,
    QUICK_REUSE,
    calls_by_thread,
    handover_calls,
    of_kind,
    pick,
    preloaded,
    repeats,
    replay,
)
from support import TRACEREADER, dump, stats, tracereader

LAPPED_RUNS = repeats("LAPPED_RUNS", 25)


@contextlib.contextmanager
def waiting(program, threads, rounds, **settings):
    """handover.c, once it is waiting for a line."""
    env = preloaded(**settings) | QUICK_REUSE
    with started(program("ring/handover.c"), threads, rounds, env=env) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


@contextlib.contextmanager
def following(*source):
    """A `dump -f` that has printed its first event. Its output is unbuffered bytes."""
    options = {"encoding": None, "bufsize": 0, "stdin": subprocess.DEVNULL}
    with started(TRACEREADER, "dump", "--json", "-f", *source, **options) as reader:
        reader.first_line = reader.stdout.readline()
        yield reader


def events_of(reader):
    output, errors = reader.communicate()
    assert reader.returncode == 0
    assert b"damaged" not in errors
    return json.loads(b"[" + b",".join([reader.first_line, *output.splitlines()]) + b"]")


def test_a_running_process_is_read_up_to_now(program):
    with waiting(program, 1, 1) as process:
        totals = stats("-p", process.pid)
    assert pick(totals, "complete", "live_blocks", "live_bytes") == (True, 8, 8 * 7001)
    assert pick(totals["processes"][0], "pid", "end") == (process.pid, "running")


def test_a_process_that_is_not_traced_is_refused():
    with started("cat") as process:
        assert "LD_PRELOAD" in tracereader("stats", "-p", process.pid, status=2).stderr


def test_a_glance_at_a_busy_process_is_consistent(program):
    with waiting(program, 3, 300000) as process:
        print(file=process.stdin, flush=True)
        for _ in range(3):
            totals = stats(*MARKED)
            assert pick(totals, "complete", "unmatched_frees") == (True, 0)
            assert totals["live_blocks"] <= 8 + 3 * 2


@pytest.mark.parametrize("clock", ["auto", "coarse"])
def test_several_readers_follow_one_process(program, trace_folder, clock):
    with waiting(program, 3, 5000, clock=clock) as process, contextlib.ExitStack() as stack:
        sources = ["-p", process.pid], [trace_folder], [*trace_folder.iterdir()]
        readers = [stack.enter_context(following(*source)) for source in sources]
        process.communicate("\n")
        seen = [events_of(reader) for reader in readers]

    afterwards = calls_by_thread(dump(trace_folder))
    for events in seen:
        replay(events)
        assert not of_kind(events, "lost")
        assert calls_by_thread(events) == afterwards
        assert pick(events[-1], "event", "end") == ("process_exit", "exit")


def test_a_follower_ends_when_its_process_is_killed(program):
    with waiting(program, 1, 1) as process, following("-p", process.pid) as reader:
        process.send_signal(signal.SIGKILL)
        assert pick(events_of(reader)[-1], "event", "end") == ("process_exit", "unknown")


def test_a_lapped_reader_is_never_a_corrupt_stream(program, tmp_path):
    choose = random.Random(1)
    lapped = 0
    for _ in range(LAPPED_RUNS):
        threads, rounds = choose.randint(1, 6), 2 * choose.randint(2000, 10000)
        settings = {"dir": tmp_path / "lapped", "size": "32K"}
        settings["clock"] = choose.choice(["auto", "monotonic", "coarse"])
        with waiting(program, threads, rounds, **settings) as process:
            with following("-p", process.pid) as reader:
                print(file=process.stdin, flush=True)
                events = events_of(reader)
            assert process.wait() == 0
        check_lapped_run(events, settings["dir"], threads, rounds)
        lapped += bool(of_kind(events, "lost"))
        shutil.rmtree(settings["dir"])
    print(f"{lapped} of {LAPPED_RUNS} runs lapped their reader")
    assert lapped > LAPPED_RUNS / 2


def check_lapped_run(events, folder, threads, rounds):
    # The C library may also free what it allocated for each thread.
    assert 0 <= stats(folder)["frees"] - handover_calls(threads, rounds) <= threads
    for event in of_kind(events, "alloc", "realloc"):
        if event["tid"] != event["pid"]:
            assert pick(event, "call", "size") in (("malloc", 7001), ("realloc", 7002))
        assert int(event["address"], 16) % 16 == 0

    # Each worker starts, ends, and makes five calls in two rounds; it may also sample the RSS.
    # The same ring, read afterwards, loses other events but has the same sum.
    live, afterwards = calls_by_thread(events), calls_by_thread(dump(folder))
    del live[events[0]["pid"]], afterwards[events[0]["pid"]]
    assert live.total() == afterwards.total()
    assert 0 <= live.total() - threads * (rounds * 5 // 2 + 2) < 1000
