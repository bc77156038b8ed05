"""What each release wrote still opens, whole. tests/fixtures/make wrote these files."""

import pytest
from answers import report
from ring_support import KIB, MIB, of_kind, pick
from support import TOP, dump, stats

FIXTURES = TOP / "tests/fixtures"
WHOLE = ["version-1.ring", "version-2.ring", "version-2-recorded.trace"]


@pytest.mark.parametrize("name", WHOLE)
def test_calls_and_lifecycle(name):
    file = FIXTURES / name
    totals = stats(file, "--min-size", 1000, "--max-size", 1003)
    assert pick(totals, "allocations", "frees", "live_bytes") == (802, 801, 1003)
    assert totals["complete"]
    assert stats(file)["peak_mapped_bytes"] == 2 * MIB
    assert pick(totals["processes"][0], "command", "exit_status", "threads") == ("fixture", 7, 2)
    events = dump(file, "--stacks")
    assert [event["name"] for event in of_kind(events, "thread_name")] == ["worker"]
    assert len(of_kind(events, "fork")) == 1
    assert of_kind(events, "realloc")[0]["stack"][0]["module"].endswith("/fixture")
    # The later ones of these have the fixed form, and a stored stack.
    recurring = [event["stack"] for event in of_kind(events, "alloc") if event["size"] == 999]
    assert recurring == [recurring[0]] * 400
    assert recurring[0][0]["module"].endswith("/fixture")


@pytest.mark.parametrize("name", WHOLE)
def test_a_program_s_own_events(name):
    events = of_kind(dump(FIXTURES / name), "begin", "instant", "counter", "custom", "end")
    assert [pick(event, "event", "name") for event in events] == [
        ("begin", "request"),
        ("instant", "request"),
        ("counter", "level"),
        ("custom", "reply"),
        ("end", "request"),
    ]
    assert events[2]["value"] == -42
    assert events[3]["fields"] == {"status": 404, "path": "/index"}


@pytest.mark.parametrize(("version", "peak"), [(1, None), (2, 4 * 32 * MIB + 3)])
def test_samples_of_a_wrapped_ring(version, peak):
    ring = FIXTURES / f"version-{version}-sampled.ring"
    leaked = 3 * 32 * MIB + 3
    totals = stats(ring)
    assert pick(totals, "sampled", "sample_bytes", "live_bytes") == (True, 512 * KIB, leaked)
    assert pick(totals, "complete", "allocations", "frees") == (False, 5003, 5000)
    assert totals["peak_bytes"] == peak
    assert of_kind(dump(ring), "alloc")[-1]["estimated_bytes"] == 32 * MIB
    sites = report("leaks", ring)["sites"]
    assert sum(site["bytes"] for site in sites) == leaked
    assert all(site["stack"][0]["module"].endswith("/fixture") for site in sites)


@pytest.mark.parametrize("name", ["version-2-heap.ring", "version-2-heap.trace"])
def test_the_ledger(name):
    totals = stats(FIXTURES / name, "--min-size", 1000, "--max-size", 1003)
    assert pick(totals, "ledger", "allocations", "frees", "live_bytes") == (True, 802, 801, 1003)
    assert stats(FIXTURES / name)["peak_bytes"] == 32 * MIB


@pytest.mark.parametrize("name", ["version-2-recorded.trace", "version-2-heap.trace"])
def test_a_scan(name):
    (site,) = report("unreachable", FIXTURES / name)["sites"]
    assert (site["bytes"], site["stack"][0]["function"]) == (1003, "work")


def test_a_function_is_selected_without_the_binary():
    totals = stats("--function", "work", FIXTURES / "version-2-recorded.trace")
    assert totals["complete"] and totals["allocations"] >= 802
