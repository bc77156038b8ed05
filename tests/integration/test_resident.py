"""Resident memory, against the kernel's own figures."""

import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from dashboard_support import snapshot_of
from recording_support import wait_until
from support import LIBTRACE, dump, environment, mimalloc_library, stats, tracereader

MIB = 1 << 20
SOURCE = "report/resident.c"
WORKERS = 3
# A program sees no high below that of the image that it replaced, which here would be pytest.
IN_A_NEW_PROCESS = ("sh", "-c", '"$0" "$@"; exit')


@pytest.fixture
def resident(program):
    return program(SOURCE, "-O0")


@contextlib.contextmanager
def running(*command, processes=1, preload="", **settings):
    """The pids, lowest first, once all of the processes have made their memory resident."""
    variables = environment({"LD_PRELOAD": f"{LIBTRACE} {preload}", **settings})
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables
    ) as first:
        pids = {int(first.stdout.readline()) for _ in range(processes)}
        yield [first.pid, *(pids - {first.pid})]


def kernel_bytes(pid, figure="Rss"):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{figure}: +(\d+) kB", rollup, re.MULTILINE)[1]) << 10


def report(metric, *source):
    return json.loads(tracereader("report", "--json", "--top", 0, "--by", metric, *source).stdout)


def rss_over_time(*source):
    return [point["rss_bytes"] for point in report("mapped", *source)["timeline"]]


def test_the_rss_of_a_threaded_process_falls(resident):
    with running(*IN_A_NEW_PROCESS, resident, "spike", 0) as (_, pid):
        metrics = tracereader("export", "--format", "prometheus", "-o", "-", "-p", pid).stdout
        now = int(re.search(r"^libtrace_rss_bytes.* (\d+)$", metrics, re.MULTILINE)[1])
        assert kernel_bytes(pid) - 8 * MIB < now <= kernel_bytes(pid) < 16 * MIB
        assert stats("-p", pid)["peak_rss_bytes"] > 64 * MIB


def test_the_rss_is_known_after_the_first_thread_has_ended(resident):
    with running(resident, "headless", 0) as (pid,):
        (tid,) = {int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()} - {pid}
        metrics = tracereader("export", "--format", "prometheus", "-o", "-", "-p", pid).stdout
        now = int(re.search(r"^libtrace_rss_bytes.* (\d+)$", metrics, re.MULTILINE)[1])
        assert 48 * MIB < now <= kernel_bytes(tid)


def test_a_deleted_program_has_names_after_its_first_thread_has_ended(resident, tmp_path):
    copy = Path(shutil.copy(resident, tmp_path))
    with running(copy, "headless", 0) as (pid,):
        copy.unlink()
        events = dump("--stacks", "--min-size", "48M", "-p", pid)
    (block,) = (event for event in events if event["event"] == "alloc")
    assert block["stack"][0]["function"] == "outlive_first_thread"


def test_a_high_that_may_be_over_is_not_drawn_on(resident, trace):
    levels = rss_over_time(trace(*IN_A_NEW_PROCESS, resident, "spike", 1200).folder)
    assert max(filter(None, levels)) > 64 * MIB
    assert not levels[-2] or levels[-2] < 16 * MIB


def test_a_recorder_sees_the_fall_of_a_threaded_process(resident):
    levels = rss_over_time("--size", "256K", "--", resident, "spike", 300)
    assert max(filter(None, levels)) > 64 * MIB
    assert 0 < levels[-2] < 16 * MIB


def test_a_tree_counts_a_shared_page_once(resident, trace_folder):
    with running(resident, "workers", 0, processes=1 + WORKERS) as pids:
        anonymous = sum(kernel_bytes(pid, "Pss_Anon") for pid in pids)
        assert anonymous == pytest.approx((48 + WORKERS * 8) * MIB, abs=3 * MIB)
        assert stats("-p", pids[0])["peak_rss_bytes"] == pytest.approx(anonymous, abs=5 * MIB)
    ended = stats(trace_folder)
    assert all(process["peak_rss_bytes"] > 48 * MIB for process in ended["processes"])
    assert 56 * MIB < ended["peak_rss_bytes"] < anonymous + 5 * MIB


def test_a_peak_whose_sharing_no_reader_measured_has_a_margin(program, trace):
    command = program("report/shared_halves.c", "-O0")
    folder = trace(*IN_A_NEW_PROCESS, command).folder
    guessed = stats(folder)
    assert abs(guessed["peak_rss_bytes"] - 66 * MIB) < guessed["errors"]["peak_rss_bytes"] + 3 * MIB
    assert not any("errors" in process for process in guessed["processes"])
    assert re.search(r"Peak RSS +~.* \u00b1", tracereader("stats", folder).stdout)
    measured = stats("--", command)
    margin = measured.get("errors", {}).get("peak_rss_bytes", 0)
    assert margin < 8 * MIB
    assert measured["peak_rss_bytes"] == pytest.approx(66 * MIB, abs=3 * MIB)


def by_function(answer):
    """The largest site of each function."""
    return {site["stack"][0]["function"]: site for site in reversed(answer["sites"])}


def assert_every_part(answer):
    parts = {name: size / MIB for name, size in answer["parts"].items()}
    assert sum(answer["parts"].values()) == answer["bytes"]
    assert parts["heap"] == pytest.approx(12 + 2, abs=0.3)
    assert parts["mappings"] == pytest.approx(10, abs=0.3)
    assert parts["stacks"] == pytest.approx(4 * 2, abs=0.5)
    assert parts["shared"] == 5
    assert parts["other"] == pytest.approx(6, abs=0.3)
    assert 20 < parts["files"] < 28
    assert 4 * 7.5 <= parts["allocator"] < 48
    sites = by_function(answer)
    for function, resident, reserved in [
        ("half_used_block", 12, 24),
        ("map_sparsely", 10, 64),
        ("map_and_only_read", 0, 16),
        ("map_shared", 5, 5),
    ]:
        assert sites[function]["bytes"] == pytest.approx(resident * MIB, abs=16 << 10)
        assert sites[function]["reserved_bytes"] == reserved * MIB


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "mimalloc"])
def test_the_parts_add_up_to_the_kernels_figure(resident, tmp_path, allocator):
    allocator = mimalloc_library() if allocator == "mimalloc" else allocator
    with running(resident, "parts", tmp_path / "file", preload=allocator) as (pid,):
        assert allocator in Path(f"/proc/{pid}/maps").read_text()
        switches = context_switches(pid)
        answer = report("rss", "-p", pid)
        assert context_switches(pid) == switches
        assert answer["bytes"] == pytest.approx(kernel_bytes(pid), rel=0.002)
    assert (answer["certainty"], answer["moment"]) == ("exact", "running")
    assert_every_part(answer)


def context_switches(pid):
    """Of the main thread, once it waits for its input. A stop would add to them."""
    wait_until(lambda: "\nState:\tS" in Path(f"/proc/{pid}/status").read_text())
    return re.findall(r"ctxt_switches:\t(\d+)", Path(f"/proc/{pid}/status").read_text())


def test_the_heap_is_known_after_the_ring_has_wrapped(resident, tmp_path):
    with running(resident, "parts", tmp_path / "file", LIBTRACE_SIZE="256K") as (pid,):
        answer = report("rss", "-p", pid)
    assert answer["parts"]["heap"] == pytest.approx(14 * MIB, rel=0.02)
    assert answer["parts"]["mappings"] == pytest.approx(10 * MIB, rel=0.03)
    assert by_function(answer)["half_used_block"]["reserved_bytes"] == 24 * MIB


def test_samples_give_an_estimate_and_counters_no_heap(resident, tmp_path):
    settings = {"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "4K"}
    with running(resident, "parts", tmp_path / "file", **settings) as (pid,):
        answer = report("rss", "-p", pid)
    assert answer["certainty"] == "estimated"
    assert answer["parts"]["heap"] == pytest.approx(14 * MIB, rel=0.1)
    with running(resident, "parts", tmp_path / "file", LIBTRACE_MODE="counters") as (pid,):
        answer = report("rss", "-p", pid)
    assert answer["parts"]["heap"] is None
    assert answer["parts"]["allocator"] > (12 + 32) * MIB
    assert answer["parts"]["mappings"] == pytest.approx(10 * MIB, rel=0.03)


def test_a_recording_keeps_the_split_at_the_exit(resident, tmp_path):
    saved = tmp_path / "run.trace"
    tracereader("record", "-o", saved, "--", resident, "parts", tmp_path / "file")
    answer = report("rss", saved)
    assert answer["moment"] == "exit"
    assert_every_part(answer)
    assert re.search(r"allocator \d.* MiB, files .*heap 14", tracereader("stats", saved).stdout)
    selected = report("rss", "--function", "half_used_block", saved)
    assert (list(by_function(selected)), selected["parts"]) == (
        ["half_used_block"],
        answer["parts"],
    )


def test_the_peak_is_split_though_it_is_over_at_the_exit(resident):
    answer = report("rss", "--size", "256K", "--", resident, "spike", 0)
    assert answer["moment"] == "peak"
    assert by_function(answer)["spike"]["bytes"] == pytest.approx(64 * MIB, rel=0.02)
    assert answer["at_exit"]["parts"]["heap"] < MIB


def test_the_split_of_a_tree_counts_a_shared_page_once(resident):
    with running(resident, "workers", 0, processes=1 + WORKERS) as pids:
        answer = report("rss", "-p", pids[0])
        shares = sum(kernel_bytes(pid, "Pss") for pid in pids)
        of_files = kernel_bytes(pids[0]) - kernel_bytes(pids[0], "Anonymous")
    assert (answer["processes"], answer["certainty"]) == (1 + WORKERS, "exact")
    assert shares <= answer["bytes"] < shares + of_files + MIB
    assert answer["parts"]["heap"] == pytest.approx((48 + WORKERS * 8) * MIB, rel=0.005)
    assert answer["parts"]["allocator"] < MIB


def test_siblings_pages_at_one_address_all_count(program):
    with running(program("services/snapshots.c"), processes=9) as pids:
        answer = report("rss", "-p", pids[0])
        anonymous = sum(kernel_bytes(pid, "Pss_Anon") for pid in pids)
    assert answer["parts"]["heap"] == pytest.approx(4 * 20 * MIB, rel=0.005)
    assert answer["bytes"] > anonymous


def test_an_ended_process_has_no_split(resident, trace, tmp_path):
    answer = report("rss", trace(resident, "parts", tmp_path / "file").folder)
    assert (answer["certainty"], answer["bytes"]) == ("unknown", None)
    assert set(answer["parts"].values()) == {None}


def test_untouched_pages_are_not_kept(resident, tmp_path):
    answer = report("pinned", "--", resident, "parts", tmp_path / "file")
    assert answer["live_bytes"] == pytest.approx((24 + 2) * MIB, rel=0.01)
    assert answer["page_bytes"] == pytest.approx(14 * MIB + answer["bytes"], rel=0.01)


def test_the_dashboard_names_the_parts(resident, tmp_path):
    saved, page = tmp_path / "now.trace", tmp_path / "now.html"
    with running(resident, "parts", tmp_path / "file") as (pid,):
        tracereader("save", "-p", pid, "-o", saved)
    tracereader("export", "-o", page, saved)
    note = snapshot_of(page.read_text())["status"]["notes"][0]
    assert re.match(r"RSS is far above the heap: allocator 3\d\.\d MiB", note)


def test_a_recording_of_workers_that_exit_is_whole(resident, tmp_path):
    saved = tmp_path / "run.trace"
    tracereader("record", "--size", "256K", "-o", saved, "--", resident, "workers", 0)
    answer = report("rss", saved)
    assert answer["complete"]
    assert (48 + 8) * MIB < answer["parts"]["heap"] < (48 + WORKERS * 8 + 1) * MIB
    assert answer["at_exit"]["parts"]["heap"] == pytest.approx(48 * MIB, rel=0.005)
