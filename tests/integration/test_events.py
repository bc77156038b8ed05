"""<libtrace/events.h>: what a program writes is what `dump` shows."""

import re
from pathlib import Path

import pytest
from support import BUILD, dump, line_of, require, run

EVERY_KIND = "events/every_kind.c"
OWN = re.compile("instant|counter|begin|end|custom|label|sleep|wake|span_context|heap_.*|task_.*")
FIELDS = {"status": -5, "size": 2**64 - 1, "share": 0.1, 'pa"th': "/a\nb", "key": "00ff"}
EXPECTED = [
    {"event": "instant", "name": "span"},
    {"event": "counter", "name": "level", "value": -(2**63)},
    {"event": "counter", "name": "level", "value": 40},
    {"event": "counter", "name": "level", "value": 38, "added": -2},
    {"event": "begin", "name": "span"},
    {"event": "label", "text": "café \x1b[31m\ufffd"},
    {"event": "end", "name": "span"},
    {"event": "custom", "name": "reply", "fields": FIELDS},
    {"event": "begin", "name": "span", "fields": {"score": 1.5}},
    {"event": "end", "name": "span", "fields": {"score": None}},
    {"event": "heap_alloc", "heap": "level", "size": 24},
    {"event": "heap_free", "heap": "level"},
    {"event": "heap_reset", "heap": "level"},
    {"event": "task_create", "kind": "task", "task": 1, "parent": None, "label": "fiber"},
    {"event": "task_switch", "task": 1, "from": None},
    {"event": "task_create", "kind": "future", "task": 2, "parent": 1, "label": None},
    {"event": "task_fork", "task": 2, "parent": 1},
    {"event": "task_should_resolve", "task": 2},
    {"event": "task_wait", "task": 2, "by": 1},
    {"event": "sleep", "reason": "poll"},
    {"event": "wake"},
    {"event": "task_signal", "task": 2, "by": 77},
    {"event": "task_resolve", "task": 2},
    {"event": "task_read", "task": 2, "by": 1},
    {"event": "task_fail", "task": 1, "message": "broken"},
    {"event": "task_switch", "task": None, "from": 1},
]


def own(events, *kinds):
    return [e for e in events if (e["event"] in kinds if kinds else OWN.fullmatch(e["event"]))]


def essence(events):
    varying = ("time_ns", "pid", "tid", "address")
    return [{k: v for k, v in event.items() if k not in varying} for event in own(events)]


@pytest.fixture
def case(program, trace):
    return lambda *arguments, **options: trace(program("events/cases.c"), *arguments, **options)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", "-std=c99 -fno-pie -no-pie"),
        ("gcc", "-O2 -D_FORTIFY_SOURCE=2 -fpie -pie"),
        ("g++", "-std=c++11 -fno-pie -no-pie -Wold-style-cast -Wzero-as-null-pointer-constant"),
        ("clang", "-fno-pie -no-pie"),
    ],
)
def test_every_kind_arrives_with_nothing_linked(program, trace, compiler, flags):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
    binary = program(EVERY_KIND, *strict, *flags.split(), compiler=compiler)
    assert run(binary).stdout == "0\n"
    traced = trace(binary)
    assert traced.result.stdout == "1\n"
    assert essence(traced.dump()) == EXPECTED


def test_a_static_program_runs_with_no_events(program):
    assert run(program(EVERY_KIND, "-static")).stdout == "0\n"


def test_linking_the_library_needs_no_preload(program, trace_folder):
    require("pkg-config")
    libraries = run("pkg-config", "--libs-only-l", BUILD / "preload/include/libtrace.pc").stdout
    flags = ["-Wl,--as-needed", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", *libraries.split()]
    assert run(program(EVERY_KIND, *flags)).stdout == "1\n"
    assert essence(dump(trace_folder)) == EXPECTED


def test_a_recording_keeps_every_kind(program, tracereader, tmp_path):
    saved = tmp_path / "saved.trace"
    tracereader("record", "-o", saved, "--", program(EVERY_KIND))
    assert essence(dump(saved)) == EXPECTED
    (block,) = own(dump("--stacks", saved), "heap_alloc")
    assert block["stack"][0]["line"] == line_of(EVERY_KIND, "libtrace_heap_alloc")
    text = tracereader("dump", saved).stdout
    assert 'reply status=-5 size=18446744073709551615 share=0.1 pa"th="/a\\nb" key=0x00ff' in text
    assert "\x1b" not in text


def test_confstr_still_answers(trace):
    assert trace("getconf", "PATH").result.stdout == run("getconf", "PATH").stdout


def test_early_names_and_counters_work_in_a_forked_child(case):
    traced = case("forks")
    events = traced.dump()
    lines = [line.split() for line in traced.result.stdout.splitlines()]
    assert sorted(Path(path) for _, path, _ in lines) == sorted(traced.folder.glob("*.ring"))
    assert lines[0][2] != lines[1][2]
    for pid, _, _ in lines:
        mine = [event for event in events if event["pid"] == int(pid)]
        instants = 2 if int(pid) == traced.result.pid else 1
        assert [event["name"] for event in own(mine, "instant")] == ["early"] * instants
        assert own(mine, "counter")[-1]["value"] == 6


def test_limits_are_errors_and_write_nothing(case):
    _early, label, custom, begin, last = essence(case("limits").dump())
    assert label["text"] == "x" * 2048
    assert custom["fields"] == {"a": "x" * 2047}
    assert begin == {"event": "begin", "name": "span"}
    assert last["name"] == f"name {8192 - 5}"


@pytest.mark.parametrize(("start", "running"), [("events", "events"), ("paused", "full")])
def test_a_program_pauses_stops_and_starts_itself(case, start, running):
    traced = case("control", env={"LIBTRACE_MODE": start})
    events = traced.dump()
    assert traced.result.stdout == "01001"
    assert [event["mode"] for event in own(events, "mode")][-3:] == [running, "paused", running]
    assert [event["value"] for event in own(events, "counter")] == [2, 23]
    assert [event["name"] for event in own(events, "instant")].count("span") == 2
    assert [e["size"] for e in own(events, "alloc") if e["size"] // 10 == 100] == [1001, 1004]
    assert not traced.stats()["complete"]


def test_the_programs_clock_is_kept_beside_the_traces(case):
    traced = case("clocks")
    before, after = map(int, traced.result.stdout.split())
    events = own(traced.dump(), "begin", "counter", "end")
    assert [event.get("clock_ns") for event in events] == [1000, 2000, None]
    assert events[1]["value"] == 3
    assert all(before < event["time_ns"] < after for event in events)


def test_a_span_agrees_with_clock_gettime(case):
    traced = case("milliseconds")
    times = [event["time_ns"] for event in own(traced.dump(), "begin", "end")]
    bounds = [map(int, line.split()) for line in traced.result.stdout.splitlines()]
    for begin, end, (least, most) in zip(times[::2], times[1::2], bounds, strict=True):
        assert 0.99 * least <= end - begin <= 1.01 * most


TRACE_ID, PARENT_ID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
HEADER = f"00-{TRACE_ID}-{PARENT_ID}-01"


def test_a_traceparent_is_continued(case):
    headers = [HEADER, f" {HEADER}\t", f"cc{HEADER[2:]}-later"]
    traced = case("traceparent", *headers)
    contexts = own(traced.dump(), "span_context")
    assert {(c["trace_id"], c["parent_id"]) for c in contexts} == {(TRACE_ID, PARENT_ID)}
    assert len({context["span_id"] for context in contexts}) == len(headers)
    outgoing = [f"0 00-{TRACE_ID}-{context['span_id']}-01" for context in contexts]
    assert traced.result.stdout.splitlines() == outgoing


def test_an_invalid_traceparent_starts_a_new_trace(case):
    headers = [HEADER[:length] for length in range(len(HEADER))]
    headers += [HEADER.upper(), f"{HEADER}-more", f"ff{HEADER[2:]}", f"01{HEADER[2:]}0"]
    headers += [HEADER.replace(part, "0" * len(part)) for part in (TRACE_ID, PARENT_ID)]
    traced = case("traceparent", *headers)
    contexts = own(traced.dump(), "span_context")
    assert all(context["parent_id"] is None for context in contexts)
    assert len({context["trace_id"] for context in contexts} - {TRACE_ID}) == len(headers)
    assert re.fullmatch("(-22 00-[0-9a-f]{32}-[0-9a-f]{16}-01\n)+", traced.result.stdout)


def test_a_traceparent_passes_through_without_the_library(program):
    output = run(program("events/cases.c"), "traceparent", HEADER, f"{HEADER[:-2]}\r\n").stdout
    assert output == f"0 {HEADER}\n0 \n"


@pytest.mark.parametrize("clock", ["auto", "coarse"])
def test_threads_add_to_a_counter_in_order(case, clock):
    events = own(case("shared_counter", env={"LIBTRACE_CLOCK": clock}).dump(), "counter")
    assert [event["value"] for event in events] == [7, *range(100, 20102)]


def test_a_counter_is_right_after_loss(case):
    events = case("shared_counter", env={"LIBTRACE_SIZE": "64K"}).dump()
    assert own(events, "lost")
    assert own(events, "counter")[-1]["value"] == 20101


def test_a_signal_handler_writes_in_the_middle_of_an_event(case):
    traced = case("signals")
    events = traced.dump()
    assert [event["value"] for event in own(events, "counter")] == list(range(30000))
    assert sum(event.get("name") == "tick" for event in events) == int(traced.result.stdout)
