"""`latency`, on an allocator whose delays are known. A delay is only ever a lower bound."""

import json
import math
import re
import statistics

import pytest
import support
from support import BUILD, line_of, tracereader

PERCENTILES = [str(each) for each in (25, 50, 60, 70, 75, 80, 85, 90, 95, 96, 97, 98, 99)]
PERCENTILES += ["99.9", "99.99", "99.999", "99.9999", "100"]
MS = 1_000_000


def latency(*arguments):
    return json.loads(tracereader("latency", "--json", *arguments).stdout)


@pytest.fixture
def slow_calls(program):
    allocator = program("latency/slow_allocator.c", "-shared", "-fPIC", name="libslow.so")
    return program("latency/slow_calls.c", str(allocator))


def test_known_delays_show_in_percentiles_threads_and_stacks(slow_calls):
    found = latency(
        "--top", 50, "--min-size", 10, "--max-size", 1002, "--function", "work", "--", slow_calls
    )
    calls = {entry["call"]: entry for entry in found["calls"]}
    assert (calls["malloc"]["count"], calls["free"]["count"]) == (1000, 1000)
    assert calls["malloc"]["percentiles_ns"]["99"] >= 2 * MS
    assert calls["free"]["max_ns"] >= 30 * MS
    assert 0 < found["clock_cost_ns"] < found["allocator"]["max_ns"]

    (thread,) = found["threads"]
    assert thread["name"] == "worker"
    assert 70 * MS <= thread["total_ns"] <= thread["lifetime_ns"]
    assert thread["share"] == pytest.approx(thread["total_ns"] / thread["lifetime_ns"], rel=1e-4)

    def lines(call, size):
        slow = [each for each in found["slowest"] if (each["call"], each["size"]) == (call, size)]
        return [each["stack"][0]["line"] for each in slow]

    assert lines("malloc", 1001) == [line_of("latency/slow_calls.c", "slow to get")] * 20
    assert lines("free", 1002) == [line_of("latency/slow_calls.c", "slow to free")]


def test_figures_are_those_of_the_dumped_durations(slow_calls, trace):
    traced = trace(slow_calls, env={"LIBTRACE_LATENCY": 1})
    times = sorted(event["duration_ns"] for event in traced.dump() if "duration_ns" in event)
    found = latency(traced.folder)
    figures = found["allocator"]
    assert (figures["count"], figures["total_ns"]) == (len(times), sum(times))
    assert (figures["min_ns"], figures["max_ns"]) == (times[0], times[-1])
    assert figures["mean_ns"] == pytest.approx(statistics.mean(times), abs=0.01)
    assert figures["deviation_ns"] == pytest.approx(statistics.pstdev(times), abs=0.01)
    assert list(figures["percentiles_ns"]) == PERCENTILES
    for name, value in figures["percentiles_ns"].items():
        rank = math.ceil(round(float(name) * len(times) / 100, 9))
        assert value == pytest.approx(times[rank - 1], rel=0.0005)
    assert [call["duration_ns"] for call in found["slowest"]] == times[:-6:-1]


def test_the_example_names_the_slow_frees():
    text = tracereader("latency", "--min-size", "1M", "--top", 6, "--", BUILD / "examples/stall")
    assert text.stdout.count("free of 64.0 MiB") == text.stdout.count(" drop_cache at ") == 3
    assert "clock's own cost" in text.stdout
    assert all(f" {name}% " in text.stdout for name in PERCENTILES)


def test_an_untimed_trace_says_how_to_time_it(trace):
    result = tracereader("latency", trace(BUILD / "examples/leak").folder, status=2)
    assert not result.stdout
    assert "not timed" in result.stderr and "LIBTRACE_LATENCY=1" in result.stderr


def test_a_share_is_unknown_where_calls_were_lost(program, trace):
    churn = program(support.WORKLOADS / "churn.c")
    settings = {"LIBTRACE_LATENCY": 1, "LIBTRACE_SIZE": "256K"}
    found = latency(trace(churn, 1, 100000, 4, env=settings).folder)
    assert not found["complete"] and found["allocator"]["count"]
    assert {thread["share"] for thread in found["threads"]} == {None}


def test_spans_need_no_timing_of_calls(program, trace):
    folder = trace(program("latency/spans.c", f"-I{support.TOP}/preload/include")).folder
    found = latency(folder)
    spans = {span["name"]: span for span in found["spans"]}
    assert found["allocator"] is None and found["empty_span_ns"] > 0
    assert (spans["nap"]["count"], spans["nap"]["cut"]) == (5, 1)
    assert spans["nap"]["min_ns"] >= MS
    assert spans["empty"]["count"] == 1000

    text = tracereader("latency", folder).stdout
    assert "'nap': 1 without an end" in text and "An empty span reads" in text


def test_a_baseline_stands_beside_a_run_on_another_allocator(program, tmp_path):
    allocator = program("latency/slow_allocator.c", "-shared", "-fPIC", name="libslow.so")
    calls = program("latency/slow_calls.c")
    tracereader("record", "--latency", "-o", tmp_path / "glibc.trace", "--", calls)
    arguments = "--baseline", tmp_path / "glibc.trace", "--allocator", allocator, "--", calls
    found = latency(*arguments)
    assert found["allocator"]["total_ns"] >= 70 * MS
    assert found["baseline"]["allocator"] == latency(tmp_path / "glibc.trace")["allocator"]
    assert found["peak_rss_bytes"] > 0 and found["baseline"]["peak_rss_bytes"] > 0
    text = tracereader("latency", *arguments).stdout
    assert re.search(r"Allocators compared\n +glibc.trace +libslow.so +change\n", text)
    assert re.search(r"^Peak RSS +[\d.]+ .iB +[\d.]+ .iB +[-+][\d.]+%$", text, re.MULTILINE)
    assert re.search(r"on libslow.so, the program took [\d.]+ times the time", text)
    assert "malloc was" in text
