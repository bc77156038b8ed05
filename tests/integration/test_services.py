"""The flight recorder, finding a process by its pid, and what `ls` shows of running ones."""

import json
import os
import shutil
from pathlib import Path

import pytest
from recording_support import started, wait_until
from service_support import CHURNED, SOURCE, Service, control, mode_of, service
from support import LIBTRACE, TRACEREADER, dump, line_of, require, run, stats, tracereader


def resident_kib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])


def allocations(*source):
    return [event for event in dump("--stacks", *source) if event["event"] == "alloc"]


def test_a_flight_recorder_stays_fixed_and_holds_the_recent_past(program, trace_folder, tmp_path):
    with service(program, size="256K") as running:
        (ring,) = trace_folder.iterdir()
        running.tell("keep 4001")
        running.tell("churn 100000")
        memory = resident_kib(running.pid)
        running.tell("churn 2000000")
        # Only the ledger's history has grown, to 200 KiB at most.
        assert ring.stat().st_blocks <= (640 << 10) / 512
        assert resident_kib(running.pid) - memory < 512
        running.tell("keep 4002")
        tracereader("save", "-p", running.pid, "-o", tmp_path / "now.trace")
        running.finish()
    *earlier, last = (event["size"] for event in allocations(tmp_path / "now.trace"))
    assert (set(earlier), last) == ({CHURNED}, 4002)
    assert len(earlier) > 10000
    totals = stats(tmp_path / "now.trace")
    assert not totals["complete"]
    assert totals["allocations"] >= 2100002


def test_a_snapshot_of_busy_threads_is_not_empty(program, tmp_path):
    with service(program, threads=2, size="1M") as running:
        running.tell("churn 200000")
        tracereader("save", "-p", running.pid, "-o", tmp_path / "now.trace")
        running.finish()
    assert stats(tmp_path / "now.trace")["events"] > 1000


def test_a_process_in_a_container_is_found_with_its_symbols(program, tmp_path):
    require("unshare")
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
    if run(*unshare, "true", status=None).returncode:
        pytest.skip("namespaces are not permitted")
    private = tmp_path / "private"
    private.mkdir()
    script = (
        f"mount -t tmpfs none {private} && cp {program(SOURCE)} {private} && "
        f"LD_PRELOAD={LIBTRACE} LIBTRACE_DIR={private}/rings exec {private}/service"
    )
    with started(*unshare, "sh", "-c", script) as outer:
        running = Service(outer)
        pid = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
        running.tell("keep 4003")
        child = running.tell("fork")
        assert (running.pid, list(private.iterdir())) == (1, [])
        (kept,) = allocations("-p", pid, "--min-size=4003", "--max-size=4003")
        assert kept["stack"][0]["line"] == line_of(SOURCE, "the kept block")
        assert control(pid, "--tree", "sampled").count("full -> sampled") == 2
        tracereader("record", "-p", pid, "--duration=50ms", "-o", tmp_path / "window.trace")
        assert mode_of(pid) == "sampled"
    totals = stats(tmp_path / "window.trace")
    assert totals["complete"]
    assert {process["pid"] for process in totals["processes"]} == {1, child}


def test_a_deleted_ring_is_found_by_those_who_may(program, trace_folder):
    with service(program) as running:
        (ring,) = trace_folder.iterdir()
        ring.unlink()
        child = running.tell("fork")
        mapped = next(Path(f"/proc/{running.pid}/map_files").iterdir())
        if os.access(mapped, os.R_OK):
            processes = stats("-p", running.pid)["processes"]
            assert {process["pid"] for process in processes} == {running.pid, child}
        else:
            assert "deleted" in tracereader("stats", "-p", running.pid, status=2).stderr


def test_a_process_whose_main_thread_has_exited_is_found(program):
    with service(program, mode="events") as running:
        running.tell("retire")
        wait_until(lambda: not Path(f"/proc/{running.pid}/maps").read_text())
        assert mode_of(running.pid) == "events"


def test_another_users_process_is_refused_with_the_cause(program):
    if os.geteuid():
        pytest.skip("only root can start processes of two users")
    with service(program) as running, open(TRACEREADER) as reader:
        command = (f"/proc/self/fd/{reader.fileno()}", "control", "-p", running.pid, "paused")
        result = run(*command, user=65534, pass_fds=[reader.fileno()], status=2)
        assert "Permission denied; try as its user" in result.stderr
        assert mode_of(running.pid) == "full"


def test_a_traced_recorder_is_not_taken_for_the_process_that_it_records(program, tmp_path):
    with service(program, mode="paused") as running:
        command = (TRACEREADER, "record", "-p", running.pid, "-o", tmp_path / "out.trace")
        with started(*command, env={"LD_PRELOAD": LIBTRACE, "LIBTRACE_MODE": "counters"}) as reader:
            wait_until(lambda: mode_of(running.pid) == "full")
            assert control(reader.pid) == f"tracereader (pid {reader.pid}): counters\n"


def test_a_process_is_complete_without_its_parents_ring(program, trace_folder):
    with service(program) as running:
        (ring,) = trace_folder.iterdir()
        child = running.tell("fork")
        shutil.move(ring, ring.with_suffix(".gone"))
        assert stats("-p", child)["complete"]
        assert not stats(trace_folder)["complete"]


def listed():
    """The one process's object in `ls --json`, and its row in the text."""
    (tree,) = json.loads(tracereader("ls", "--json").stdout)["traces"]
    return tree["processes"][0], tracereader("ls").stdout.splitlines()[1]


def test_ls_has_the_exact_heap_of_a_small_ring(program):
    with service(program) as running:
        running.tell("hold 7000")
        process, row = listed()
        assert process["heap_bytes"] == stats("-p", running.pid)["live_bytes"] >= 7000000
    assert (process["heap_estimated"], process["allocations_per_second"]) == (False, 0)
    assert row.split()[1:5] == ["full", "0", "6.68", "MiB"]


@pytest.mark.parametrize("mode", ["full", "events", "sampled"])
def test_ls_estimates_the_heap_of_a_wrapped_ring(program, mode):
    with service(program, threads=1, mode=mode, size="32K", sample="32K") as running:
        running.tell("hold 30000")
        running.tell("churn 50000")
        process, row = listed()
    truth = 1000 * 30000 + 256 * 2500
    assert process["heap_estimated"]
    assert abs(process["heap_bytes"] - truth) <= 2 * process["heap_error_bytes"] < truth / 4
    assert 2000 <= process["bytes_per_second"] / process["allocations_per_second"] <= 3100
    assert " ~" in row


@pytest.mark.parametrize(("mode", "rate"), [("counters", 0), ("paused", None)])
def test_ls_leaves_out_what_the_mode_cannot_know(program, mode, rate):
    with service(program, mode=mode):
        process, _ = listed()
    assert (process["heap_bytes"], process["allocations_per_second"]) == (None, rate)
