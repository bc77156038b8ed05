"""Modes, clocks and the other LIBTRACE_ variables."""

import platform
import stat

import pytest
from ring_support import KIB, MARKED, QUICK_REUSE, handover_calls, of_kind, pick, replay

MILLISECOND = 1000000
CLOCKS = ["monotonic", "coarse"] + (["tsc"] if platform.machine() == "x86_64" else [])
CALL_TOTALS = (11, 10, sum(range(7001, 7012)))


@pytest.mark.parametrize(
    ("mode", "totals", "live_bytes", "events", "has_stacks"),
    [
        ("FULL", CALL_TOTALS, 7011, 9, True),
        ("Events", CALL_TOTALS, 7011, 9, False),
        ("counters", CALL_TOTALS, None, 0, False),
        ("paused", (0, 0, 0), None, 0, False),
    ],
)
def test_each_mode_keeps_what_it_promises(machine, mode, totals, live_bytes, events, has_stacks):
    traced = machine.trace(machine.program("ring/calls.c"), env={"LIBTRACE_MODE": mode})
    assert traced.result.stderr == ""
    figures = traced.stats()
    assert pick(figures, "allocations", "frees", "bytes_allocated") == totals
    assert figures["live_bytes"] == live_bytes
    assert figures["processes"][0]["mode"] == mode.lower()
    assert figures["complete"] == (mode != "paused")
    allocations = of_kind(traced.dump("--stacks"), "alloc")
    assert [bool(event["stack"]) for event in allocations] == [has_stacks] * events


@pytest.mark.parametrize("clock", ["auto", *CLOCKS])
def test_times_agree_with_the_programs_own(machine, clock):
    if machine.is_emulated and clock == "tsc":
        pytest.skip("aarch64 has no TSC")
    traced = machine.trace(machine.program("ring/clocks.c"), env={"LIBTRACE_CLOCK": clock})
    readings = [map(int, line.split()) for line in traced.result.stdout.splitlines()]
    events = of_kind(traced.dump("--time", "wall", *MARKED), "alloc")
    # The coarse clock moves with the scheduler's tick, which an idle processor can put off.
    early = 50 * MILLISECOND if clock == "coarse" else MILLISECOND
    for event, (before, wall_before, after, wall_after) in zip(events, readings, strict=True):
        assert before - early <= event["time_ns"] <= after + MILLISECOND
        assert wall_before - early <= event["wall_time_ns"] <= wall_after + MILLISECOND


@pytest.mark.parametrize("latency", [0, 1])
@pytest.mark.parametrize("clock", CLOCKS)
def test_no_address_is_allocated_while_it_is_live(machine, clock, latency):
    if machine.is_emulated and clock == "tsc":
        pytest.skip("aarch64 has no TSC")
    settings = {"LIBTRACE_CLOCK": clock, "LIBTRACE_LATENCY": latency, **QUICK_REUSE}
    traced = machine.trace(machine.program("ring/handover.c"), 4, 5000, env=settings)
    replay(traced.dump())
    calls = handover_calls(4, 5000)
    assert pick(traced.stats(*MARKED), "complete", "allocations", "frees") == (True, calls, calls)


def stacks_of(traced):
    events = of_kind(traced.dump("--stacks", *MARKED), "alloc")
    return [[pick(frame, "module", "offset") for frame in event["stack"]] for event in events]


def test_libunwind_gives_the_same_stacks_and_a_complete_trace(program, trace):
    threads = program("ring/threads.c")
    ours, theirs = (trace(threads, env={"LIBTRACE_UNWIND": how}) for how in ("auto", "libunwind"))
    assert theirs.result.stderr == ""
    assert len(stacks_of(ours)) == 3
    assert stacks_of(theirs) == stacks_of(ours)
    assert pick(theirs.stats(), "complete", "unmatched_frees", "peak_mapped_bytes") == (True, 0, 0)


def test_depth_keeps_the_innermost_frames(machine):
    calls = machine.program("ring/calls.c")
    whole = stacks_of(machine.trace(calls))[0]
    cut = stacks_of(machine.trace(calls, env={"LIBTRACE_DEPTH": 2}))[0]
    assert len(whole) > 3
    assert cut == [*whole[:2], (None, None)]


@pytest.mark.parametrize("size", ["128K", "128 kib", "0.125MB", "131072"])
def test_a_ring_holds_as_much_as_was_asked_for(program, trace, size):
    traced = trace(program("ring/handover.c"), 1, 20000, env={"LIBTRACE_SIZE": size})
    (ring,) = traced.folder.iterdir()
    assert 128 * KIB <= ring.stat().st_blocks * 512 <= (128 + 64) * KIB
    assert traced.stats()["lost_events"] > 0


BAD_VALUES = {
    "LIBTRACE_MODE": ["everything", "full,events", "two\nlines", "x" * 500],
    "LIBTRACE_SIZE": ["lots", "0", "-1", "1X", "99999999999999999999G"],
    "LIBTRACE_SAMPLE": ["often", "-1"],
    "LIBTRACE_BUDGET": ["plenty"],
    "LIBTRACE_DEPTH": ["0", "901", "deep", "1.5"],
    "LIBTRACE_CLOCK": ["sundial"],
    "LIBTRACE_UNWIND": ["fp"],
    "LIBTRACE_LATENCY": ["2"],
    "LIBTRACE_KEEP": ["maybe"],
}


@pytest.mark.parametrize("name", BAD_VALUES)
def test_a_bad_value_gets_one_line_and_the_default(program, trace, name):
    for value in BAD_VALUES[name]:
        traced = trace(program("ring/calls.c"), env={name: value})
        assert traced.result.stderr.count("\n") == 1, value
        assert traced.result.stderr.startswith(f"libtrace: {name}=")
        assert "expected" in traced.result.stderr, value
        assert pick(traced.stats(), "complete", "allocations", "live_bytes") == (True, 11, 7011)


def test_an_empty_value_is_no_value(program, trace):
    traced = trace(program("ring/calls.c"), env=dict.fromkeys(BAD_VALUES, ""))
    assert (traced.result.stderr, traced.stats()["allocations"]) == ("", 11)


def test_keep_0_leaves_only_the_ring_of_a_crash(program, trace):
    hows = ["exit", "_exit", "exec", "failed-exec", "signal"]
    traced = trace(program("ring/family.c"), *hows, env={"LIBTRACE_KEEP": 0})
    (process,) = traced.stats()["processes"]
    assert pick(process, "pid", "live_bytes") == (int(traced.result.stdout.split()[-1]), 7002)


def test_keep_0_keeps_the_ring_of_a_crash_after_a_failed_exec(trace):
    script = "shopt -s execfail; exec /no/such/program; kill -KILL $$"
    traced = trace("bash", "-c", script, env={"LIBTRACE_KEEP": 0}, status=-9)
    assert [process["command"] for process in traced.stats()["processes"]] == ["bash"]


def test_the_folder_and_its_rings_are_private(program, trace):
    traced = trace(program("ring/calls.c"), umask=0)
    (ring,) = traced.folder.iterdir()
    assert stat.S_IMODE(traced.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE(ring.stat().st_mode) == 0o600
