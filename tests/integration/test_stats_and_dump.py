"""stats and dump on programs whose answers are known."""

import contextlib
import json
import re
import signal
import subprocess
import time
from datetime import datetime

import pytest
import support

KNOWN_HEAP = "reading/known_heap.c"
MIB = 1 << 20
ALLOCATIONS = 3 + 2 + 20000


@pytest.fixture
def known(trace, program):
    return lambda *arguments, **options: trace(program(KNOWN_HEAP), *arguments, **options)


def first_row_under(title, text):
    return text.split(f"\n\n{title}")[1].split("\n")[1]


def test_figures_are_those_known_by_construction(known):
    stats = known().stats()
    expected = {
        "complete": True,
        "allocations": ALLOCATIONS,
        "frees": ALLOCATIONS - 1,
        "bytes_allocated": 3 * MIB + 5100 + 20000 * 24,
        "peak_bytes": 3 * MIB,
        "live_blocks": 1,
        "live_bytes": 5000,
        "unmatched_frees": 0,
        "threads": 1,
    }
    (process,) = stats["processes"]
    assert {key: stats[key] for key in expected} == expected
    assert {key: process[key] for key in expected} == expected
    assert {"min_size": 17, "max_size": 32, "allocations": 20000} in stats["sizes"]


def test_the_text_names_the_lines_on_one_screen(known, tracereader):
    text = tracereader("stats", known("map").folder).stdout
    peak, leak = (support.line_of(KNOWN_HEAP, marker) for marker in ("the peak", "the leak"))
    assert f"make_peak known_heap.c:{peak} < main" in first_row_under("Heap at its peak", text)
    assert f"leak known_heap.c:{leak} < main" in first_row_under("Still allocated", text)
    assert "churn" in first_row_under("Most allocations", text)
    assert "The trace is complete" in text
    assert "mappings outweigh the heap" in text
    assert re.search(r"64.0 MiB +1x  main ", first_row_under("Mappings at their peak", text))
    assert text.count("\n") <= 31


@pytest.mark.parametrize("window", [["--from", "1h"], ["--from", "1h", "--to", "-1us"]])
def test_a_window_with_nothing_in_it_has_no_peak(known, tracereader, window):
    traced = known("thread", "worker")
    stats = traced.stats(*window)
    assert [stats[key] for key in ("peak_bytes", "peak_mapped_bytes", "allocations")] == [0, 0, 0]
    report = tracereader("report", "--by", "peak", "--json", *window, traced.folder)
    assert json.loads(report.stdout)["sites"] == []
    assert "select no part of the trace" in report.stderr


@pytest.mark.parametrize(
    "filters",
    [
        [],
        ["--min-size", "5000"],
        ["--max-size", "100"],
        ["--function", "churn"],
        ["--thread", "worker"],
        ["--from", "-200us"],
    ],
)
def test_stats_counts_what_dump_prints(known, filters):
    traced = known("thread", "worker")
    stats, events = traced.stats(*filters), traced.dump(*filters)
    allocations = [event for event in events if event["event"] in ("alloc", "realloc")]
    assert stats["events"] == len(events) > 0
    assert stats["allocations"] == len(allocations)
    assert stats["bytes_allocated"] == sum(event["size"] for event in allocations)
    assert stats["frees"] == sum(event["event"] in ("free", "realloc") for event in events)


def test_a_thread_is_selected_from_before_it_was_named(known):
    assert known("thread", "worker").stats("--thread", "worker")["allocations"] == 20000


def test_a_wrapped_ring_keeps_totals_and_says_why_it_is_incomplete(known, tracereader):
    traced = known(env={"LIBTRACE_SIZE": "64K"})
    stats = traced.stats()
    assert (stats["complete"], stats["allocations"]) == (False, ALLOCATIONS)
    whole = known().stats()
    for figure in "peak_bytes", "live_bytes", "unmatched_frees":
        assert stats[figure] == whole[figure]
    assert stats["peak_mapped_bytes"] is None
    assert stats["lost_events"] == sum(event.get("count", 0) for event in traced.dump()) > 0
    assert "events are kept only from" in tracereader("stats", traced.folder).stdout
    assert "events are kept only from" in tracereader("dump", traced.folder).stderr


def test_counters_mode_has_totals_but_no_peak(known):
    stats = known(env={"LIBTRACE_MODE": "counters"}).stats()
    assert (stats["complete"], stats["allocations"]) == (True, ALLOCATIONS)
    assert stats["peak_bytes"] is None


def test_a_cut_stack_is_marked(known, tracereader):
    traced = known(env={"LIBTRACE_DEPTH": "1"})
    events = traced.dump("--stacks", "--min-size", "1M")
    stack = next(event["stack"] for event in events if event["event"] == "alloc")
    assert [frame["function"] for frame in stack] == ["make_peak", None]
    assert stack[1]["marker"] == "cut"
    assert "[stack cut" in tracereader("dump", "--stacks", "--min-size", "1M", traced.folder).stdout


def test_an_unnamed_function_can_be_given_to_the_filter(trace, program, tracereader):
    traced = trace(program(KNOWN_HEAP, "-s"))
    result = tracereader("stats", traced.folder)
    name = re.search(r"known_heap\+0x\w+", first_row_under("Heap at its peak", result.stdout))[0]
    assert result.stderr.count("have no names") == 1
    assert traced.stats("--function", name)["bytes_allocated"] == 3 * MIB


def test_a_programs_text_stays_text(known, tracereader):
    traced = known("thread", b'\033[2J"\xff\n')
    for command in ("stats", "dump"):
        text = tracereader(command, traced.folder).stdout
        assert '\\x1b[2J"\\xff\\n' in text
        assert "\033" not in text
    assert '\033[2J"\ufffd\n' in [event.get("name") for event in traced.dump()]


def test_wall_time_is_the_systems(known):
    before = time.time()
    traced = known()
    after = time.time()
    event = traced.dump("--time", "wall", "--min-size", "1M", env={"TZ": "XYZ-5:30"})[-1]
    assert before - 0.01 < event["wall_time_ns"] / 1e9 < after + 0.01
    assert event["wall_time"].endswith("+05:30")
    parsed = datetime.fromisoformat(event["wall_time"]).timestamp()
    assert parsed == pytest.approx(event["wall_time_ns"] / 1e9, abs=1e-5, rel=0)


def test_each_tick_counts_the_events_up_to_it(known, tracereader):
    traced = known("thread", "worker")
    output = tracereader("stats", "--json", "--interval", "1ms", traced.folder).stdout
    ticks = [json.loads(line) for line in output.splitlines()]
    times = [event["time_ns"] for event in traced.dump()]
    for tick in ticks[:5] + ticks[-2:]:
        assert tick["events"] == sum(time_ns <= tick["time_ns"] for time_ns in times)
    assert ticks[-1]["events"] == len(times)
    assert ticks[-1]["time_ns"] == times[-1]


@contextlib.contextmanager
def started(*command, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=support.environment(env), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("command", [["dump", "-f"], ["stats", "--interval", "20ms"]])
def test_ctrl_c_ends_following_and_leaves_the_program_running(program, libtrace, command):
    with started(program(KNOWN_HEAP), "wait", env={"LD_PRELOAD": libtrace}) as traced:
        traced.stdout.readline()
        with started(support.TRACEREADER, *command, "--json", "-p", str(traced.pid)) as reader:
            lines = [reader.stdout.readline()]
            reader.send_signal(signal.SIGINT)
            lines += reader.stdout.readlines()
            assert reader.wait() == 0
        assert traced.poll() is None
    objects = [json.loads(line) for line in lines]
    allocations = sum(entry.get("event") in ("alloc", "realloc") for entry in objects)
    assert objects[-1].get("allocations", allocations) == ALLOCATIONS


def test_a_build_ranks_the_compiler_first_with_its_source(tmp_path, trace, tracereader):
    support.require("make", "g++")
    (tmp_path / "large.cpp").write_text("#include <string>\nstd::string text;\n")
    (tmp_path / "small.cpp").write_text("int number;\n")
    traced = trace("make", "-j2", "large.o", "small.o", cwd=tmp_path, env={"MAKEFLAGS": None})
    assert traced.stats()["processes"][0]["command"] == "cc1plus"
    text = tracereader("stats", traced.folder).stdout
    first, second = text.split("pid  command\n")[1].split("\n")[:2]
    assert re.search(r"cc1plus .*large\.cpp", first)
    assert re.search(r"cc1plus .*small\.cpp", second)
    assert "(fork)" not in text
    assert text.count("\n") <= 41


def test_a_long_script_is_cut_at_its_end(trace, tracereader):
    text = tracereader("stats", trace("sh", "-c", f": first {'/folder' * 40}").folder).stdout
    assert re.match(r"sh .*: first /folder.*\.\.\.\n", text)
