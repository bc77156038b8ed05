"""The format mirage, as Babeltrace reads it."""

import json
import re
from collections import Counter

import pytest
from support import BUILD, require, run, tracereader, unpacked_fixture

LINE = re.compile(r"\[(\d+)\] (\w+): \{ stream_packet_count = \d+ \}, (.*)")
FIBERS = BUILD / "examples/fibers"


def read_as_mirage(source, folder):
    """The events as (time, name, fields)."""
    require("babeltrace2")
    if re.search(r" 2\.1\.[01] ", run("babeltrace2", "--version").stdout):
        pytest.skip("this Babeltrace aborts on packets that have no time")
    tracereader("export", "--format", "mirage", "-o", folder, source)
    result = run("babeltrace2", "--clock-cycles", "--no-delta", folder)
    assert result.stderr == ""
    lines = (LINE.fullmatch(line).groups() for line in result.stdout.split("\n") if line)
    return [
        (int(time), name, dict(re.findall(r'[{,] (\w+) = \(? ?"?([^",}]*[^",} ])', rest)))
        for time, name, rest in lines
    ]


def test_tasks_arrive_with_their_relations(trace, tmp_path):
    traced = trace(FIBERS)
    events = read_as_mirage(traced.folder, tmp_path / "out")
    dumped = traced.dump()
    for ours, theirs, task in [
        ("task_create", "creates", "child"),
        ("task_resolve", "fulfills", "resolvee"),
        ("task_wait", "try_read", "source"),
        ("task_read", "read", "source"),
    ]:
        expected = [(each["time_ns"], each["task"]) for each in dumped if each["event"] == ours]
        found = [(time, int(fields[task])) for time, name, fields in events if name == theirs]
        assert found == expected != []
    fields = [fields for _, _, fields in events]
    assert {"thread": "4", "child": "5", "thread_type": "Promise"} in fields
    assert {"thread": "4", "label": "query sent"} in fields
    head = (tmp_path / "out/trace.ctf").read_bytes()[:20]
    assert head.hex() == "c11ffcc1" + "05883b8d521a487bb397456ab150680c"


def test_two_processes_share_no_task(trace, tmp_path):
    traced = trace("sh", "-c", f"{FIBERS}; {FIBERS}")
    events = read_as_mirage(traced.folder, tmp_path / "out")
    created = [fields["child"] for _, name, fields in events if name == "creates"]
    assert len(set(created)) == len(created) == 10


def test_counters_add_up_as_the_viewer_adds_them(program, trace, tmp_path):
    traced = trace(program("exports/timeline.c"))
    values, seen = Counter(), []
    for _, name, fields in read_as_mirage(traced.folder, tmp_path / "out"):
        if name in ("counter", "increase"):
            before = values[fields["counter"]] if name == "increase" else 0
            values[fields["counter"]] = before + int(fields.get("value", fields.get("amount")))
            seen.append(values[fields["counter"]])
    assert seen == [each["value"] for each in traced.dump() if each["event"] == "counter"] != []


def test_collections_are_the_pauses_of_latency(tmp_path):
    file = tmp_path / "1.events"
    file.write_bytes(unpacked_fixture("ocaml-5.3.events"))
    events = read_as_mirage(file, tmp_path / "out")
    pauses = json.loads(tracereader("latency", "--json", file).stdout)["collector"]["pauses"]
    durations = [int(fields["duration_ns"]) for _, name, fields in events if name == "gc"]
    assert (len(durations), sum(durations)) == (pauses["count"], pauses["total_ns"])
    assert len(durations) > 0


def test_a_trace_with_nothing_to_draw_gets_a_note(tmp_path):
    result = tracereader("export", "--format", "mirage", "-o", tmp_path / "out", "--", "true")
    assert "no tasks" in result.stderr
