"""The formats perfetto, fuchsia and chrome, as Perfetto's engine reads them."""

import json
import time
from collections import Counter, defaultdict

import pytest
from perfetto_support import ask_perfetto
from support import dump, stats, tracereader

ODD_NAME = 'a"b;c\nd\ufffd\\'
EXTRA_THREADS = 300
OVERFLOWING = {"LIBTRACE_SIZE": "256K"}

SLICES = """
    select s.id, s.name, s.ts, s.dur, above.name, t.tid, p.pid
    from slice s left join slice above on above.id = s.parent_id
    left join thread_track k on k.id = s.track_id left join thread t using (utid)
    left join process p using (upid)"""
DETAILS = """
    select s.id, a.key, coalesce(a.int_value, a.string_value, a.real_value)
    from slice s join args a using (arg_set_id)"""
COUNTERS = """
    select p.pid, k.name, c.ts, c.value from counter c
    join process_counter_track k on k.id = c.track_id join process p using (upid)
    order by c.ts, c.id"""
THREADS = "select pid, tid, thread.name, process.name from thread join process using (upid)"
HEAP = """
    select p.pid, a.ts, a.size, a.count, f.name, caller_frame.name
    from heap_profile_allocation a join process p using (upid)
    join stack_profile_callsite c on c.id = a.callsite_id
    join stack_profile_frame f on f.id = c.frame_id
    left join stack_profile_callsite caller on caller.id = c.parent_id
    left join stack_profile_frame caller_frame on caller_frame.id = caller.frame_id"""


class Timeline:
    """A file as Perfetto sees it, without the differences between its importers."""

    def __init__(self, path):
        found = ask_perfetto(
            path,
            slices=SLICES,
            details=DETAILS,
            counters=COUNTERS,
            threads=THREADS,
            heap=HEAP,
            flows="select slice_out, slice_in from flow",
        )
        assert found["errors"] == []
        keys = "name", "ts", "dur", "within", "tid", "pid"
        slices = {number: dict(zip(keys, row, strict=True)) for number, *row in found["slices"]}
        for number, key, value in found["details"]:
            slices[number].setdefault(key.removeprefix("debug.").removeprefix("args."), value)
        self.slices = list(slices.values())
        assert all(each["dur"] >= 0 for each in self.slices)
        self.flows = [(slices[start], slices[end]) for start, end in found["flows"]]
        self.threads, self.heap = found["threads"], found["heap"]
        self.counters = defaultdict(list)
        for pid, name, time_ns, value in found["counters"]:
            for suffix in (" bytes", " value", ":bytes:0", ":value:0"):
                name = name.removesuffix(suffix)
            self.counters[pid, name].append((time_ns, value))

    def named(self, name):
        return [each for each in self.slices if each["name"] == name]

    def values(self, pid, name):
        return [value for _, value in self.counters[pid, name]]

    def integral(self, pid, name):
        points = self.counters[pid, name]
        steps = zip(points, points[1:], strict=False)
        return sum(rate * (end - start) for (start, rate), (end, _) in steps) / 1e9


@pytest.fixture
def subject(program):
    allocator = program("latency/slow_allocator.c", "-shared", "-fPIC", name="libslow.so")
    return program("exports/timeline.c", str(allocator))


def export(path, *arguments):
    tracereader("export", "-o", path, *arguments)
    return path


def images_by_pid(figures):
    images = defaultdict(list)
    for process in figures["processes"]:
        images[process["pid"]].append(process)
    return images


def check_totals(timeline, figures):
    for key in ("allocations", "frees", "bytes_allocated", "live_bytes"):
        assert sum(each[key] for each in timeline.named("totals")) == figures[key]
    for pid, images in images_by_pid(figures).items():
        assert max(timeline.values(pid, "heap")) == max(each["peak_bytes"] for each in images)
        last = next(each for each in images if each["end"] == "exit")
        assert timeline.values(pid, "heap")[-2:] == [last["live_bytes"], 0]
        assert max(timeline.values(pid, "RSS")) > 0
        for rate, key in ("allocations/s", "allocations"), ("bytes allocated/s", "bytes_allocated"):
            expected = sum(each[key] for each in images)
            assert timeline.integral(pid, rate) == pytest.approx(expected, rel=1e-3)


def check_threads(timeline, events):
    threads = [row for row in timeline.threads if row[0]]
    assert {(pid, tid) for pid, tid, _, _ in threads} == {(e["pid"], e["tid"]) for e in events}
    assert sum(name == ODD_NAME for _, _, name, _ in threads) >= 2
    assert {name for *_, name in threads} == {f"timeline {EXTRA_THREADS}", "timeline child"}
    created = {(e["creator_tid"], e["tid"]) for e in events if e.get("creator_tid")}
    arrows = {(a["tid"], b["tid"]) for a, b in timeline.flows if b["name"] == "thread_start"}
    assert arrows == created and len(created) == EXTRA_THREADS + 3


def check_own_events(timeline, pid):
    assert [each["within"] for each in timeline.named(ODD_NAME)] == ["request"] * 15
    assert {each["allocations"] for each in timeline.named(ODD_NAME)} == {400}
    assert sorted(timeline.values(pid, "served")) == sorted([1, 2, 3, 4, 5] * 2)
    (reply,) = timeline.named("reply")
    assert (reply["status"], reply["path"]) == (-5, ODD_NAME)
    assert len(timeline.named("done")) == len(timeline.named("never ended (cut: no_end)")) == 1
    assert [each["cut"] for each in timeline.named("never ended")] == ["no_end"]

    assert [each["within"] for each in timeline.named("across threads")] == ["fiber"]
    assert len({each["tid"] for each in timeline.named("fiber")} - {None}) == 2
    ((signal, turn),) = (flow for flow in timeline.flows if flow[0]["name"] == "task_signal")
    assert (signal["tid"], turn["name"]) == (pid, "fiber") and turn["tid"] != pid


def check_slow_calls(timeline):
    (get,) = (each for each in timeline.named("malloc") if each["size"] == 1001)
    (release,) = (each for each in timeline.named("free") if each["size"] == 1002)
    assert get["dur"] >= 2e6 and release["dur"] >= 30e6 and get["stack"].startswith("main")
    assert all(each["duration_ns"] >= 1e6 for each in timeline.named("malloc"))


def check_heap_dumps(timeline, figures, pid):
    assert sum(max(row[2], 0) for row in timeline.heap) == figures["bytes_allocated"]
    assert sum(max(row[3], 0) for row in timeline.heap) == figures["allocations"]
    for each, images in images_by_pid(figures).items():
        rows = [row for row in timeline.heap if row[0] == each]
        held = {sum(row[2] for row in rows if row[1] <= moment) for _, moment, *_ in rows}
        assert held == {image[key] for image in images for key in ("peak_bytes", "live_bytes")}
    sites = {(row[0], row[2], *row[4:]) for row in timeline.heap}
    assert {(pid, 1 << 20, "make_peak", "main"), (pid, 7744, "leak", "main")} <= sites


@pytest.mark.interop
@pytest.mark.parametrize("name", ["run.pftrace", "run.fxt", "run.chrome.json"])
def test_perfetto_reads_everything(name, subject, trace, tmp_path):
    traced = trace(subject, EXTRA_THREADS, env={"LIBTRACE_LATENCY": 1})
    figures, pid = traced.stats(), traced.result.pid
    timeline = Timeline(export(tmp_path / name, "--with-arguments", "--slow", "1ms", traced.folder))
    check_totals(timeline, figures)
    check_threads(timeline, traced.dump())
    check_own_events(timeline, pid)
    check_slow_calls(timeline)
    if name == "run.pftrace":
        check_heap_dumps(timeline, figures, pid)


@pytest.mark.interop
def test_joined_files_line_up_by_wall_time_and_loss_is_marked(subject, program, trace, tmp_path):
    moments = [time.time_ns()]
    runs = []
    for command, env in (program("events/every_kind.c"), {}), (subject, {}):
        runs.append(trace(command, env=env))
        moments.append(time.time_ns())
    runs.append(trace(program("../bench/workloads/churn.c"), 1, 100000, 4, env=OVERFLOWING))
    moments.append(time.time_ns())
    parts = [export(tmp_path / "part.pftrace", run.folder).read_bytes() for run in runs]
    (tmp_path / "all.pftrace").write_bytes(b"".join(reversed(parts)))

    timeline = Timeline(tmp_path / "all.pftrace")
    for run, start, end in zip(runs, moments, moments[1:], strict=False):
        times = [each["ts"] for each in timeline.slices if each["pid"] == run.result.pid]
        assert start - 5e6 < min(times) < max(times) < end + 5e6
    assert {row[0] for row in timeline.heap} == {pid for pid, *_ in timeline.threads if pid}
    lost = sum(each["count"] for each in timeline.named("events lost"))
    assert lost == runs[2].stats()["lost_events"] > 0
    assert max(timeline.values(runs[2].result.pid, "heap")) == runs[2].stats()["peak_bytes"]


@pytest.mark.interop
def test_import_errors_would_be_noticed(tmp_path):
    path = tmp_path / "flow-without-slice.json"
    path.write_text('[{"ph": "s", "id": 1, "ts": 1, "pid": 1, "tid": 1, "name": "a", "cat": "b"}]')
    assert ask_perfetto(path)["errors"] == [["flow_no_enclosing_slice", 1]]


def chrome_events(*arguments):
    """Also checks that slices nest, which Perfetto takes on trust."""
    output = tracereader("export", "--format", "chrome", "-o", "-", *arguments).stdout
    events = json.loads(output)["traceEvents"]
    open_slices = defaultdict(list)
    for event in sorted((e for e in events if e["ph"] in "BEbe"), key=lambda e: e["ts"]):
        names = open_slices[event["pid"], event["tid"], str(event.get("id2"))]
        if event["ph"] in "Bb":
            names.append(event["name"])
        else:
            assert names.pop() == event["name"]
    assert not any(open_slices.values())
    return events


def test_calls_are_summarised_unless_asked_for(subject, trace):
    traced = trace(subject)
    figures = traced.stats()
    summary = chrome_events("--resolution", "100s", traced.folder)
    assert not any(event.get("cat") == "alloc" for event in summary)
    heap = [event["args"]["bytes"] for event in summary if event["name"] == "heap"]
    assert len(heap) <= 4 * len(figures["processes"])
    assert max(heap) == max(each["peak_bytes"] for each in figures["processes"])

    calls = chrome_events("--calls", traced.folder)
    sizes = [event["args"]["size"] for event in calls if event.get("cat") in ("alloc", "realloc")]
    assert (len(sizes), sum(sizes)) == (figures["allocations"], figures["bytes_allocated"])


@pytest.mark.parametrize("latency", [0, 1])
def test_a_window_has_its_calls_and_the_spans_that_reach_into_it(latency, subject, trace):
    traced = trace(subject, env={"LIBTRACE_LATENCY": latency})
    events = traced.dump()
    spans = [e["time_ns"] - events[0]["time_ns"] for e in events if e.get("name") == ODD_NAME]
    begins = [e["time_ns"] - events[0]["time_ns"] for e in events if e["event"] == "begin"]
    window = "--from", f"{begins[1] + 2000}ns", "--to", f"{spans[-1] - 2000}ns", traced.folder
    drawn = chrome_events("--calls", *window)
    kinds = "alloc", "realloc", "free"
    calls = Counter(e["cat"] for e in drawn if e.get("cat") in kinds and e["ph"] != "E")
    assert calls == Counter(e["event"] for e in dump(*window) if e["event"] in kinds)
    assert 0 < stats(*window)["allocations"] < traced.stats()["allocations"]
    assert any(e["name"] == "request" and "began" in e.get("args", {}) for e in drawn)


def test_sampled_counters_say_so(subject, trace):
    traced = trace(subject, env={"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "4K"})
    names = {event["name"] for event in chrome_events(traced.folder) if event["ph"] == "C"}
    assert "heap (estimated)" in names and "heap" not in names


def test_every_kind_of_own_event_nests(program, trace):
    names = {
        e["name"] for e in chrome_events("--calls", trace(program("events/every_kind.c")).folder)
    }
    assert {"sleep", "future", "task_fail", "heap_reset", "level", "reply"} <= names
