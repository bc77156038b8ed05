"""Resident memory, against the kernel's own figures."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest
from support import LIBTRACE, environment, stats, tracereader

MIB = 1 << 20
SOURCE = "report/resident.c"
WORKERS = 3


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
    with running(resident, "spike", 0) as (pid,):
        metrics = tracereader("export", "--format", "prometheus", "-o", "-", "-p", pid).stdout
        now = int(re.search(r"^libtrace_rss_bytes.* (\d+)$", metrics, re.MULTILINE)[1])
        assert kernel_bytes(pid) - 8 * MIB < now <= kernel_bytes(pid) < 16 * MIB
        assert stats("-p", pid)["peak_rss_bytes"] > 64 * MIB


def test_a_high_that_may_be_over_is_not_drawn_on(resident, trace):
    levels = rss_over_time(trace(resident, "spike", 1200).folder)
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
