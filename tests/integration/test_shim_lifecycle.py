"""How threads and processes start and end."""

import resource
import signal

import pytest
from ring_support import MARKED, calls_by_thread, of_kind, pick
from support import line_of, stats, tracereader

CROWD = 10000


def test_threads_have_creators_routines_and_names(machine):
    traced = machine.trace(machine.program("ring/threads.c"), "family")
    events = traced.dump("--stacks", *MARKED)
    main, child, grandchild = (event["tid"] for event in of_kind(events, "alloc"))
    assert main == traced.result.pid

    starts = {event["tid"]: event for event in of_kind(events, "thread_start")}
    assert starts[main]["creator_tid"] is None
    for tid, creator, name in (child, main, "child"), (grandchild, child, "grandchild"):
        assert pick(starts[tid], "creator_tid", "start_routine") == (creator, name)
        assert starts[tid]["stack"][0]["line"] == line_of("ring/threads.c", f"creates the {name}")

    assert [pick(event, "tid", "name") for event in of_kind(events, "thread_name")] == [
        (child, "first name"),
        (grandchild, "by its creator"),
        (child, "second name"),
    ]
    assert [event["tid"] for event in of_kind(events, "thread_exit")] == [grandchild, child]
    assert traced.stats()["threads"] == 3


def test_a_thread_that_the_c_library_made(machine):
    traced = machine.trace(machine.program("ring/threads.c"), "timer")
    events = traced.dump("--stacks", *MARKED)
    first, second = of_kind(events, "alloc")
    assert second["tid"] != first["tid"]
    assert second["stack"][0]["function"] == "on_timer"
    assert second["tid"] in [
        event["tid"] for event in of_kind(events[: events.index(second)], "thread_start")
    ]
    # The main thread, the timers' helper, and the one for this timer.
    assert pick(traced.stats(), "complete", "unmatched_frees", "threads") == (True, 0, 3)


@pytest.fixture
def crowd(program):
    if 0 <= resource.getrlimit(resource.RLIMIT_NPROC)[0] < 2 * CROWD:
        pytest.skip("this user may not have that many threads")
    return [program("ring/threads.c"), "crowd", CROWD]


def test_ten_thousand_live_threads(crowd, trace):
    whole = trace(*crowd)
    totals = whole.stats("--min-size", 7002, "--max-size", 7002)
    assert pick(totals, "complete", "threads") == (True, CROWD + 1)
    assert pick(totals, "allocations", "frees", "peak_bytes") == (CROWD, CROWD, CROWD * 7002)

    small = trace(*crowd, env={"LIBTRACE_SIZE": "256K"})
    exact = ("allocations", "frees", "bytes_allocated", "threads")
    assert pick(small.stats(), *exact) == pick(whole.stats(), *exact)
    assert small.stats()["lost_events"] > CROWD
    # Each thread starts, allocates, frees and ends; an RSS sample may be lost along with those.
    counts = calls_by_thread(small.dump())
    del counts[small.result.pid]
    assert len(counts) == CROWD
    assert min(counts.values()) == 4


def test_ten_thousand_live_threads_are_recorded_through_a_small_ring(crowd, tmp_path):
    tracereader("record", "--size=1M", "-o", tmp_path / "crowd.trace", "--", *crowd)
    totals = stats(tmp_path / "crowd.trace", "--min-size", 7002, "--max-size", 7002)
    assert pick(totals, "complete", "threads", "peak_bytes") == (True, CROWD + 1, CROWD * 7002)


def test_forked_children_end_as_they_did(machine):
    traced = machine.trace(
        machine.program("ring/family.c"), "exit", "_exit", "signal", "failed-exec"
    )
    pids = [int(line) for line in traced.result.stdout.split()]
    totals = traced.stats()
    assert totals["complete"]
    processes = {process["pid"]: process for process in totals["processes"]}
    assert [pick(processes[pid], "end", "exit_status", "signal") for pid in pids] == [
        ("exit", 3, None),
        ("exit", 4, None),
        ("signal", None, signal.SIGKILL),
        ("exit", 5, None),
    ]
    for pid in pids:
        assert pick(processes[pid], "ppid", "origin") == (traced.result.pid, "fork")
        assert pick(processes[pid], "inherited_frees", "unmatched_frees") == (1, 0)
        assert processes[pid]["live_bytes"] == 7002
    assert [event["child_pid"] for event in of_kind(traced.dump(), "fork")] == pids
    # Each child's block leaves the sum before the next child starts.
    assert traced.stats(*MARKED)["peak_bytes"] == 7001 + 7002


@pytest.mark.parametrize(
    ("how", "images"),
    [
        ("exec", [("fork", "exec"), ("exec", "exit")]),
        ("orphan", [("fork", "exec"), ("exec", "exit")]),
        ("spawn", [("start", "exit")]),
    ],
)
def test_a_new_program_stays_in_its_tree(program, trace, how, images):
    family = program("ring/family.c")
    traced = trace(family, how)
    # With no source, the reader takes the newest tree, so this shows who is linked to whom.
    totals = stats(env={"LIBTRACE_DIR": traced.folder})
    root, *others = sorted(totals["processes"], key=lambda process: process["start_time_ns"])
    assert pick(root, "pid", "argv") == (traced.result.pid, [str(family), how])
    assert [pick(process, "origin", "end") for process in others] == images
    assert {process["pid"] for process in others} == {int(traced.result.stdout)}
    assert totals["complete"]
    execs = of_kind(traced.dump(), "exec")
    assert [event["path"] for event in execs] == [str(family)] * (len(images) - 1)


def test_a_death_that_nobody_saw_is_unknown(trace):
    traced = trace("sh", "-c", "kill -KILL $$", status=-signal.SIGKILL)
    (process,) = traced.stats()["processes"]
    assert pick(process, "end", "complete") == ("unknown", True)
