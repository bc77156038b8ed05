"""A server whose workers come and go: what is alive, what died, and what its folder has lost."""

import contextlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from answers import from_pprof, total_of_folded
from recording_support import started
from ring_support import MIB, pick, preloaded
from service_support import service
from support import LIBTRACE, require, run, stats, tracereader

LARGE = f"--min-size={MIB}"


@pytest.fixture
def recycler(program):
    return program("services/recycler.c")


@contextlib.contextmanager
def serving(*command, **settings):
    """Gives the server, with the pids that it printed: any crashed worker's, and the last one's."""
    with started(*command, "wait", env=preloaded(**settings)) as server:
        server.crashed = int(server.stdout.readline()) if "crash" in command else None
        server.worker = int(server.stdout.readline().removeprefix("ready"))
        yield server


def leaks(*arguments):
    return json.loads(tracereader("report", "--by=leaks", "--json", LARGE, *arguments).stdout)


def live_in_other_reports(*source):
    span, pinned = (
        json.loads(tracereader("report", f"--by={metric}", "--json", LARGE, *source).stdout)
        for metric in ("span", "pinned")
    )
    (work,) = span["spans"]
    return {span["live_bytes"], work["live_bytes"], pinned["live_bytes"]}


def first_line(*arguments):
    return tracereader(*arguments).stdout.splitlines()[0]


def test_now_means_the_running_processes(recycler, trace_folder, tmp_path):
    with serving(recycler, 20, "crash") as server:
        tracereader("save", "-o", tmp_path / "now.trace", "-p", server.pid)
        for source in (["-p", server.pid], [trace_folder], [tmp_path / "now.trace"]):
            assert pick(leaks(*source), "bytes", "certainty") == (2 * MIB, "exact")
            assert live_in_other_reports(*source) == {2 * MIB}
            totals = stats(LARGE, *source)
            assert pick(totals, "live_bytes", "live_of", "allocations") == (2 * MIB, "running", 221)
            assert f"pid {server.crashed}" in first_line("report", "--by=leaks", *source)
        assert leaks("--process", server.crashed, trace_folder)["bytes"] == 200 * MIB
        server.communicate("")
    assert pick(stats(LARGE, trace_folder), "live_bytes", "live_of") == (222 * MIB, "all")
    assert live_in_other_reports(trace_folder) == {222 * MIB}


def test_exports_of_a_snapshot_hold_what_is_alive(recycler, tmp_path):
    require("heaptrack_print")
    snapshot, export, stacks = (tmp_path / name for name in ("now.trace", "a.heaptrack", "stacks"))
    with serving(recycler, 5, "crash") as server:
        tracereader("save", "-o", snapshot, "-p", server.pid)
    assert dict(from_pprof([LARGE, snapshot]))["live_bytes"].value == 2 * MIB
    tracereader("export", "-o", export, LARGE, snapshot)
    run("heaptrack_print", "--flamegraph-cost-type=leaked", "-F", stacks, export)
    assert total_of_folded(stacks.read_bytes()) == 2 * MIB


def test_a_long_snapshot_shows_the_sites_of_what_is_alive(program, tmp_path):
    with service(program) as running:
        running.tell("hold 7000")
        running.tell("churn 60000")
        tracereader("save", "-o", tmp_path / "now.trace", "-p", running.pid)
    assert (
        "6.68 MiB" in tracereader("stats", tmp_path / "now.trace").stdout.split("\nStill alloc")[2]
    )


def test_a_folder_of_restarts_leads_with_the_last_to_die(recycler, trace_folder):
    crashed = [run(recycler, 3, "crash", env=preloaded()).stdout.strip() for _ in range(3)]
    with serving(recycler, 3) as server:
        report = leaks(trace_folder)
        assert report["bytes"] == stats(LARGE, trace_folder)["live_bytes"] == 200 * MIB
        assert live_in_other_reports(trace_folder) == {200 * MIB}
        assert [site["stack"][0]["function"] for site in report["sites"]] == ["run_away"]
        for command in (["report", "--by=leaks"], ["report"], ["stats"]):
            line = first_line(*command, trace_folder)
            assert f"pid {crashed[-1]}" in line and "killed by signal 9" in line
        assert leaks("-p", server.pid)["bytes"] == 2 * MIB


def test_a_killed_helper_does_not_hide_the_leaks_of_others(recycler, trace_folder):
    run("sh", "-c", f"{recycler} 3; sh -c 'kill -9 $$'; sh -c 'kill -9 $$'; true", env=preloaded())
    assert leaks(trace_folder)["bytes"] == 3 * MIB


def test_snapshots_are_compared_by_what_is_alive(recycler, tmp_path):
    before = tmp_path / "before.trace"
    with serving(recycler, 1, "crash") as server:
        tracereader("save", "-o", before, "-p", server.pid)
        change = json.loads(tracereader("diff", "--json", LARGE, before, "-p", server.pid).stdout)
        assert (change["metric"], change["after"]["bytes"]) == ("leaks", 2 * MIB)
    change = json.loads(tracereader("diff", "--json", before, "--", recycler).stdout)
    assert change["metric"] == "peak"


def test_rings_that_were_not_kept_are_not_called_untraced(recycler, tmp_path):
    with serving(recycler, 10, keep=0) as server:
        tracereader("save", "-o", tmp_path / "now.trace", "-p", server.pid)
    totals = stats(LARGE, tmp_path / "now.trace")
    assert pick(totals, "complete", "live_bytes") == (True, 2 * MIB)
    (note,) = totals["notes"]
    assert note.startswith("10 ended processes") and "LIBTRACE_KEEP=0" in note


def test_a_sweep_is_no_damage(recycler):
    settings = preloaded(mode="sampled", budget="2M")
    with started(recycler, 10**9, "crash", env=settings) as server:
        server.stdout.readline()
        for _ in range(10):
            result = tracereader("report", "--by=leaks", "--json", "-p", server.pid)
            assert json.loads(result.stdout)["certainty"] == "estimated"
            assert "damaged" not in result.stderr


def test_of_a_crowd_only_the_running_the_newest_and_the_killed_are_read(recycler, trace_folder):
    with serving(recycler, 1600, "crash", size="32K") as server:
        totals = stats(LARGE, "-p", server.pid)
        pids = {process["pid"] for process in totals["processes"]}
        assert pids >= {server.pid, server.crashed, server.worker} and len(pids) < 200
        assert pick(totals, "complete", "live_bytes") == (False, 2 * MIB)
        assert f"{1603 - len(pids):,} ended processes" in " ".join(totals["notes"])
        assert leaks("-p", server.pid)["certainty"] == "exact"
        whole = stats(LARGE, trace_folder)
    assert pick(whole, "allocations", "live_bytes") == (1801, 2 * MIB)


def test_ls_shows_titles_rss_and_killed_workers(recycler):
    with serving(recycler, 3, "crash") as server:
        _, _, crashed_row, worker_row = tracereader("ls").stdout.splitlines()
        (tree,) = json.loads(tracereader("ls", "--json").stdout)["traces"]
        pages = int(Path(f"/proc/{server.worker}/statm").read_text().split()[1])
    assert crashed_row.split()[0] == str(server.crashed) and "signal 9" in crashed_row
    assert "cache worker" in worker_row
    by_pid = {process["pid"]: process for process in tree["processes"]}
    assert pick(by_pid[server.crashed], "end", "signal", "rss_bytes") == ("signal", 9, None)
    assert by_pid[server.worker]["title"].startswith("cache worker")
    assert by_pid[server.worker]["rss_bytes"] == pytest.approx(
        pages * os.sysconf("SC_PAGESIZE"), 0.1
    )


def test_root_lists_the_processes_of_other_users(recycler, tmp_path):
    if os.geteuid():
        pytest.skip("only root sees other users' processes")
    nobody = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env")
    with tempfile.TemporaryDirectory() as shared:
        os.chmod(shared, 0o1777)
        traced = (f"LD_PRELOAD={shutil.copy(LIBTRACE, shared)}", shutil.copy(recycler, shared))
        default = {"LIBTRACE_DIR": None, "TMPDIR": shared}
        ended = run(*nobody, *traced, env=default)
        with started(*nobody, *traced, "wait", env={"LIBTRACE_DIR": f"{shared}/own"}) as server:
            server.stdout.readline()
            trees = json.loads(tracereader("ls", "--json", env=default).stdout)["traces"]
            assert {tree["pid"] for tree in trees} >= {ended.pid, server.pid}
            assert json.loads(tracereader("ls", "--json", tmp_path).stdout)["traces"] == []


@pytest.mark.parametrize("command", [[], [":"]])
def test_workers_that_come_and_go_during_a_reading_are_not_missing(program, trace_folder, command):
    with started(program("services/ever_forking.c"), *command, env=preloaded()) as server:
        assert server.stdout.readline() == "ready\n"
        time.sleep(2.1 if command else 0)  # so that the first ones cannot pass for still loading
        for source in [["-p", server.pid], [trace_folder]] * 3:
            assert pick(stats(*source), "complete", "notes") == (True, [])


def test_a_process_that_is_still_being_loaded_is_waited_for(program, tmp_path):
    source = tmp_path / "slow.c"
    source.write_text(
        "#include <unistd.h>\n"
        'static void stall(void) { write(1, "loading\\n", 8); usleep(300000); }\n'
        '__attribute__((section(".preinit_array"), used)) static void (*first)(void) = stall;\n'
        "int main(void) { char byte; return read(0, &byte, 1); }\n"
    )
    with started(program(source, "-Wno-unused-result"), env=preloaded()) as process:
        assert process.stdout.readline() == "loading\n"
        assert stats("-p", process.pid)["processes"][0]["pid"] == process.pid


def joint_peak(*source):
    figures = stats(LARGE, *source)
    return figures["peak_bytes"] // MIB, figures.get("errors", {}).get("peak_bytes", 0) // MIB


@pytest.mark.parametrize(
    "story, watched, afterwards",
    [("respawn", (10, 0), (10, 0)), ("idle", (50, 0), (50, 20)), ("orphan", (50, 0), (30, 20))],
)
def test_a_killed_process_counts_in_the_peak_until_it_is_gone(
    program, trace, tmp_path, story, watched, afterwards
):
    killed = program("services/killed_workers.c")
    status = -9 if story == "orphan" else 0
    rings = trace(killed, story, status=status).folder
    tracereader("save", "-o", tmp_path / "saved.trace", rings)
    assert joint_peak(rings) == joint_peak(tmp_path / "saved.trace") == afterwards
    tracereader("record", "-o", tmp_path / "run.trace", "--", killed, story, status=None)
    assert joint_peak(tmp_path / "run.trace") == watched
