"""`control`, and what changes of mode do to a trace."""

import json
import os
import time

import pytest
from service_support import control, mode_of, service
from support import dump, run, stats, tracereader

MODES = ["full", "events", "sampled", "counters", "paused"]


def leaks_of(*arguments):
    """The bytes of each site that still holds blocks."""
    report = tracereader("report", "--by=leaks", "--json", "--top=0", *arguments).stdout
    return [site["bytes"] for site in json.loads(report)["sites"]]


def test_it_prints_the_modes_and_the_changes_are_events(program, trace_folder):
    with service(program, mode="sampled") as running:
        name = f"service (pid {running.pid})"
        assert control(running.pid) == f"{name}: sampled\n"
        running.tell("keep 101")
        assert control(running.pid, "FULL") == f"{name}: sampled -> full\n"
        running.tell("keep 102")
        assert control(running.pid, "Paused") == f"{name}: full -> paused\n"
        running.tell("keep 103")
        running.finish()
    seen = [
        event.get("mode") or event["size"]
        for event in dump(trace_folder)
        if event["event"] == "mode" or event.get("size") in (102, 103)
    ]
    assert seen == ["full", 102, "paused"]


def test_growth_goes_on_through_a_change_to_sampled(program, trace_folder):
    with service(program, mode="sampled", sample="4K") as running:
        for mode, count in ("full", 60), ("sampled", 20):
            control(running.pid, mode)
            for _ in range(count):
                running.tell("keep 1000000")
                time.sleep(0.005)
        running.finish()
    report = json.loads(tracereader("report", "--by=growth", "--json", trace_folder).stdout)
    assert [site["bytes"] // site["blocks"] for site in report["sites"]] == [1000000]


def test_the_tree_is_changed_only_when_asked(program):
    with service(program, mode="sampled") as running:
        before = running.tell("fork")
        control(running.pid, "events")
        after = running.tell("fork")
        assert (mode_of(before), mode_of(after)) == ("sampled", "events")
        assert control(running.pid, "--tree", "counters").count("-> counters") == 3
        assert {mode_of(pid) for pid in (running.pid, before, after)} == {"counters"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["full"], "name the process"),
        (["-p", 1, "samples"], "did you mean 'sampled'"),
        (["-p", 1, "full", "paused"], "one mode at most"),
        (["-p", 2**30, "full"], "there is no process"),
        (["-p", None, "full"], "not started with LD_PRELOAD"),
    ],
)
def test_errors_name_their_cause(arguments, message):
    arguments = [os.getpid() if word is None else word for word in arguments]
    assert message in tracereader("control", *arguments, status=2).stderr


@pytest.mark.parametrize("start", ["full", "sampled"])
def test_blocks_freed_during_a_pause_are_no_leaks(program, trace_folder, start):
    with service(program, mode=start, sample="4K") as running:
        running.tell("hold 7000")
        (held,) = leaks_of("-p", running.pid, "--min-size=7000")
        assert held > 6000000
        control(running.pid, "paused")
        running.tell("drop")
        control(running.pid, start)
        running.tell("churn 10")
        assert leaks_of("-p", running.pid, "--min-size=7000") == []
        running.tell("hold 7001")
        running.finish()
    assert leaks_of(trace_folder, "--min-size=7000", "--max-size=7000") == []
    (held,) = leaks_of(trace_folder, "--min-size=7001")
    assert held > 6000000
    assert not stats(trace_folder)["complete"]


@pytest.mark.parametrize("modes", [MODES[:2], MODES[:3], MODES])
def test_thousands_of_switches_under_load_harm_nothing(program, trace_folder, modes):
    with service(program, threads=4, sample="16K") as running:
        (ring,) = trace_folder.iterdir()
        run(program("services/switcher.c"), ring, 3000, *map(MODES.index, modes))
        control(running.pid, "full")
        running.tell("keep 2999")
        running.finish()
    totals = stats(trace_folder)
    assert totals["lost_events"] == 0
    assert totals["complete"] == ("paused" not in modes)
    assert totals["unmatched_frees"] == (None if "sampled" in modes else 0)
    # The threads free all their blocks, which have these sizes. The last one came after any pause.
    leaks = leaks_of(trace_folder, "--min-size=2000", "--max-size=2999")
    assert leaks == [2999]
