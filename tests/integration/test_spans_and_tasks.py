"""What `report --by span`, `tasks`, `latency` and `--heap` make of a program's own events."""

import json

import pytest
from support import BUILD, line_of, tracereader

WORK = "events/work.c"


def ask(traced, *arguments):
    return json.loads(tracereader(*arguments, "--json", traced.folder).stdout)


def by_name(rows, key="name"):
    return {row.pop(key): row for row in rows}


@pytest.fixture
def work(program, trace):
    return lambda which, **options: trace(program(WORK), which, **options)


def test_spans_own_what_they_allocate_and_leave(work):
    report = ask(work("requests"), "report", "--by=span")
    spans = by_name(report["spans"])
    assert spans["request"] == {
        "count": 4,
        "bytes": 10000 + 4 * (100 + 30 + 7),
        "blocks": 4 * 6,
        "own_bytes": 10000 + 4 * (100 + 7),
        "largest_bytes": 4000 + 100 + 30 + 7,
        "outlived_bytes": 10000 + 4 * 7,
        "live_bytes": 4 * 7,
    }
    assert (spans["parse"]["count"], spans["parse"]["bytes"]) == (12, 120)
    assert (report["live_bytes"], report["outside_bytes"]) == (28, 55)
    assert sum(site["bytes"] for site in report["sites"]) == spans["request"]["bytes"]


def test_a_span_follows_its_task_to_another_thread(work):
    traced = work("migration")
    assert by_name(ask(traced, "report", "--by=span")["spans"])["request"]["bytes"] == 230
    (task,) = ask(traced, "tasks")["tasks"]
    assert (task["runs"], task["bytes_allocated"], task["overdue"]) == (2, 230, False)
    assert (task["state"], task["message"]) == ("failed", "no \x1b[2Jroute")
    assert task["busy_ns"] + task["waiting_ns"] == task["resolved_ns"] - task["created_ns"]
    assert "failed: no \\x1b[2Jroute" in tracereader("tasks", traced.folder).stdout


@pytest.mark.parametrize("mode", ["heap", "sampled", "counters"])
def test_what_a_task_allocates_is_unknown_without_single_calls(work, mode):
    (task,) = ask(work("migration", env={"LIBTRACE_MODE": mode}), "tasks")["tasks"]
    assert (task["runs"], task["allocations"], task["bytes_allocated"]) == (2, None, None)


def test_the_fiber_example_shows_the_task_that_is_stuck(trace):
    traced = trace(BUILD / "examples/fibers")
    answer = ask(traced, "tasks")
    tasks = by_name(answer["tasks"], "label")
    assert [label for label, task in tasks.items() if task["overdue"]] == ["GET /query"]
    assert tasks["GET /query"]["waits_on"] == tasks["database reply"]["id"]
    assert tasks["GET /page"]["parent"] == tasks["server"]["id"]
    assert tasks["GET /page"]["waiting_ns"] > answer["sleeps"][0]["total_ns"] >= 2_000_000
    text = tracereader("tasks", traced.folder).stdout
    assert 'task #4 "GET /query", last at "query sent", waiting on promise #5' in text


def test_a_program_without_events_is_told_how_to_write_them(trace):
    folder = trace("true").folder
    assert "<libtrace/events.h>" in tracereader("tasks", folder).stdout
    assert "<libtrace/events.h>" in tracereader("report", "--by=span", folder).stdout


@pytest.mark.parametrize("mode", ["full", "sampled"])
def test_a_named_heap_is_kept_apart_and_can_be_chosen(work, mode):
    traced = work("arena", env={"LIBTRACE_MODE": mode})
    stats = traced.stats()
    assert (stats["allocations"], stats["bytes_allocated"]) == (1, 4096)
    expected = {"allocations": 11, "frees": 10, "bytes_allocated": 1024, "peak_bytes": 1000}
    expected |= {"live_blocks": 1, "live_bytes": 24}
    assert by_name(stats["heaps"])["nodes"].items() >= expected.items()
    assert traced.stats("--heap=nodes").items() >= expected.items()


def test_the_untouched_pages_of_malloc_are_not_taken_off_a_named_heap(program):
    asked = tracereader(
        "report", "--by=pinned", "--heap=nodes", "--json", "--", program(WORK), "roomy"
    )
    answer = json.loads(asked.stdout)
    assert (answer["live_bytes"], answer["page_bytes"]) == (1000, 4096)


def test_a_named_heap_has_call_sites(work):
    traced = work("arena")
    for metric, size, marker in (("peak", 1000, "at the peak"), ("leaks", 24, "left over")):
        (site,) = ask(traced, "report", f"--by={metric}", "--heap=nodes")["sites"]
        assert (site["bytes"], site["stack"][0]["line"]) == (size, line_of(WORK, marker))
    assert "nodes: peak 1000 B" in tracereader("stats", traced.folder).stdout.replace(",", "")
    assert "no named heap" in tracereader("stats", "--heap=node", traced.folder).stderr


def test_every_pair_arrives_at_default_settings(work):
    spans = by_name(ask(work("pairs"), "latency")["spans"])
    assert (spans["parse"]["count"], spans["parse"]["cut"]) == (500000, 0)
    assert (spans["request"]["count"], spans["request"]["cut"]) == (1, 0)


def test_a_tiny_ring_cuts_the_span_whose_beginning_it_lost(work):
    spans = by_name(ask(work("pairs", env={"LIBTRACE_SIZE": "64K"}), "latency")["spans"])
    assert 0 < spans["parse"]["count"] < 500000
    assert (spans["request"]["count"], spans["request"]["cut"]) == (0, 1)
