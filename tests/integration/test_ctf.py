"""The format ctf, as Babeltrace reads it."""

import re
from collections import Counter

import pytest
from support import require, run, tracereader

LINE = re.compile(r"\[(\d+)\.(\d{9})\] (\w+): \{ pid = (\d+), tid = (\d+) \}, \{(.*)\}")


@pytest.fixture
def read_as_ctf(tmp_path):
    """Gives the events as (wall time, kind, pid, tid, fields), and Babeltrace's warnings."""
    require("babeltrace2")

    def read(traced):
        tracereader("export", "-o", tmp_path / "run.ctf", traced.folder)
        result = run("babeltrace2", "--clock-seconds", "--no-delta", tmp_path / "run.ctf")
        lines = (LINE.fullmatch(line).groups() for line in result.stdout.split("\n") if line)
        events = [(int(s + ns), kind, int(p), int(t), rest) for s, ns, kind, p, t, rest in lines]
        return events, result.stderr

    return read


def assert_same_events(events, traced):
    dumped = traced.dump("--time", "wall")
    offset = dumped[0]["wall_time_ns"] - dumped[0]["time_ns"]
    assert Counter(event[:4] for event in events) == Counter(
        (each["time_ns"] + offset, each["event"], each["pid"], each["tid"]) for each in dumped
    )


def test_every_event_arrives_in_a_sixth_of_the_space(program, trace, read_as_ctf, tmp_path):
    traced = trace(program("exports/timeline.c"))
    events, warnings = read_as_ctf(traced)
    assert warnings == ""
    assert_same_events(events, traced)

    figures = traced.stats()
    acquired = [event[4] for event in events if event[1] in ("alloc", "realloc")]
    sizes = [int(re.search(r" size = (\d+)", fields)[1]) for fields in acquired]
    assert (len(sizes), sum(sizes)) == (figures["allocations"], figures["bytes_allocated"])
    assert sum(event[1] in ("free", "realloc") for event in events) == figures["frees"]
    assert any(r'path = "a\"b;c\nd' + "\ufffd" in event[4] for event in events)
    assert any(event[1] == "begin" and r"a\"b;c\\nd\\xff" in event[4] for event in events)

    files = list((tmp_path / "run.ctf").iterdir())
    assert len(files) == figures["threads"] + 1
    as_json = tracereader("dump", "--json", traced.folder).stdout
    assert 6 * sum(file.stat().st_size for file in files) <= len(as_json)


def test_a_programs_own_events_keep_their_fields(program, trace, read_as_ctf):
    traced = trace(program("events/every_kind.c"))
    events, _ = read_as_ctf(traced)
    assert_same_events(events, traced)
    text = "\n".join(f"{event[1]}{event[4]}" for event in events)
    assert f'status = -5, size = {2**64 - 1}, share = 0.1, pa_th = "/a\\nb", key = "00ff"' in text
    assert f"value = {-(2**63)}" in text and "value = 38, added = -2" in text
    assert re.search(r'task_fail task = \d+, message = "broken"', text)


def test_lost_events_are_discarded_events(program, trace, read_as_ctf):
    churn = program("../bench/workloads/churn.c")
    traced = trace(churn, 2, 50000, 4, env={"LIBTRACE_SIZE": "256K"})
    _, warnings = read_as_ctf(traced)
    counts = re.findall(r"discarded (\d+) event", warnings)
    assert sum(map(int, counts)) == traced.stats()["lost_events"] > 0
