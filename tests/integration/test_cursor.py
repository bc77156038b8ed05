"""<libtrace/cursor.h> and its library."""

import json
import re
import signal
import subprocess

import pytest
import support
from support import BUILD, LIBTRACE, TOP, run

LIBRARY = BUILD / "libtrace-cursor.so.1"
HEADER = TOP / "reader/cursor/include/libtrace/cursor.h"
FLAGS = (f"-I{TOP}/preload/include", f"-I{HEADER.parents[1]}", "-Wall", "-Wextra", "-Werror")


@pytest.fixture
def reader(program):
    return lambda name: program(f"cursor/{name}", *FLAGS, str(LIBRARY), f"-Wl,-rpath,{BUILD}")


@pytest.fixture
def writer(program):
    return program("cursor/writer.c", *FLAGS)


def rows(output, kind):
    return [line.split("\t")[1:] for line in output.splitlines() if line.startswith(kind + "\t")]


def test_every_pair_arrives_at_default_settings(reader, trace):
    counts = json.loads(trace(reader("own_spans.c"), "pairs", 500_000).result.stdout)
    assert counts.pop("whole") == 500_000
    assert set(counts.values()) == {0}


def test_a_span_cut_by_loss_is_never_paired_with_anothers_end(reader, trace):
    traced = trace(reader("own_spans.c"), "cut", 500_000, env={"LIBTRACE_SIZE": "128K"})
    counts = json.loads(traced.result.stdout)
    assert counts["mismatched"] == counts["damaged"] == 0
    assert counts["cut_by_loss"] and counts["whole"] and counts["lost"]
    # Every begin and end was delivered or counted as lost, as were a few events of other kinds.
    accounted = 2 * counts["whole"] + counts["cut_by_loss"] + counts["other_cuts"] + counts["lost"]
    assert 1_000_000 <= accounted <= 1_000_050


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_a_span_agrees_with_the_clock_around_it(reader, trace, clock):
    output = trace(reader("own_spans.c"), "clock", 30, env={"LIBTRACE_CLOCK": clock}).result.stdout
    bounds = re.findall(r"between (\d+) (\d+)", output)
    spans = re.findall(r"span (\d+)", output)
    assert len(spans) == 30
    for (inner, outer), span in zip(bounds, spans, strict=True):
        assert 0.99 * int(inner) <= int(span) <= 1.01 * int(outer)


def test_a_cursor_on_itself_does_not_feed_on_its_own_allocations(reader, trace):
    figures = trace(reader("good_guest.c"), "feedback").stats()
    assert figures["unmatched_frees"] == 0
    assert figures["complete"]


def test_a_waiting_reader_sleeps(reader, trace):
    assert trace(reader("good_guest.c"), "idle").result.stderr == ""


def test_the_programs_bus_errors_stay_its_own(reader, tmp_path):
    path = tmp_path / "1.events"
    path.write_bytes(support.unpacked_fixture("ocaml-5.3.events"))
    run(reader("good_guest.c"), "bus-default", path, status=-signal.SIGBUS, cwd=tmp_path)
    assert "shrank" in run(reader("good_guest.c"), "bus-handler", path).stdout


@pytest.mark.parametrize("saved", [False, True])
def test_each_kind_reaches_its_callback(reader, writer, trace, tmp_path, saved):
    traced = trace(writer, status=7, input="\n")
    source = traced.folder
    if saved:
        source = tmp_path / "saved.trace"
        support.tracereader("save", "-o", source, traced.folder)
    output = run(reader("list.cpp"), source).stdout

    assert rows(output, "event") == [["custom", "reply", "status=-404", "path=/a b", "load=0.5"]]
    assert rows(output, "counter") == [["lines", "0"], ["lines", "1"]]
    assert rows(output, "span") == [["request", "0"], ["request", "4"]]
    assert rows(output, "lifecycle")[0][:2] == ["0", "writer"]
    assert rows(output, "lifecycle")[-1] == ["1", "-", "7"]
    calls = [e for e in traced.dump("--stacks") if e["event"] in ("alloc", "free", "realloc")]
    sizes = [0 if e["event"] == "free" else e["size"] for e in calls]
    listed = rows(output, "allocation")
    assert [
        (e["call"], int(e["address"], 16), size) for e, size in zip(calls, sizes, strict=True)
    ] == [(row[1], int(row[2]), int(row[3])) for row in listed]
    (frame,) = (e["stack"][0] for e in calls if e["event"] == "realloc")
    assert [row[4:] for row in listed if row[1] == "realloc"] == [
        [str(writer), str(int(frame["offset"], 16))]
    ]


def test_a_limit_splits_the_same_callbacks_over_several_polls(reader, writer, trace):
    folder = trace(writer, status=7).folder
    whole, split = (run(reader("list.cpp"), folder, limit).stdout for limit in (0, 2))
    assert re.sub("polled.*\n", "", whole) == re.sub("polled.*\n", "", split)
    assert {count for (count,) in rows(split, "polled")[:3]} == {"2"}


def test_errors_are_returned_and_not_printed(reader, tmp_path):
    (tmp_path / "junk").write_bytes(b"junk" * 5000)
    for name, cause in [("missing", "No such file"), ("junk", "is not a libtrace"), (".", "no tr")]:
        result = run(reader("list.cpp"), tmp_path / name, status=3)
        assert cause in result.stdout
        assert result.stderr == ""
    assert "is not traced" in run(BUILD / "examples/stopwatch", status=2).stderr


def test_the_counter_display_follows_a_process_to_its_end(writer):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [writer], env=support.environment({"LD_PRELOAD": LIBTRACE}), **pipes
    ) as w:
        w.stdout.readline()
        with subprocess.Popen([BUILD / "examples/counters", str(w.pid)], **pipes) as display:
            first = display.stdout.read1()
            w.communicate(b"\n\n\n")
            rest, _ = display.communicate(timeout=support.TIMEOUT_SECONDS)
    assert b"lines=0" in first
    assert rest.endswith(b"lines=3 \n")


def test_the_stopwatch_times_its_own_function(trace):
    output = trace(BUILD / "examples/stopwatch").result.stdout
    assert re.findall(r"fill allocated (\d+) bytes", output) == [str(10**n) for n in range(3, 8)]


def test_the_library_exports_its_header_and_needs_no_symbol_reader():
    support.require("nm", "readelf")
    exported = re.findall(r" [^A] (\S+)", run("nm", "-D", "--defined-only", LIBRARY).stdout)
    declared = set(re.findall(r"(libtrace_cursor_\w+)\(", HEADER.read_text()))
    assert set(exported) == {f"{name}@@LIBTRACE_CURSOR_1" for name in declared}
    dynamic = run("readelf", "-d", LIBRARY).stdout
    assert "soname: [libtrace-cursor.so.1]" in dynamic
    assert "libdw" not in dynamic
