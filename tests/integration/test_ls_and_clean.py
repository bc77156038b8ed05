"""`ls` and `clean`."""

import json

from recording_support import LARGE, started, wait_until
from support import LIBTRACE, TRACEREADER, run, stats, tracereader

PRELOAD = {"LD_PRELOAD": LIBTRACE}


def listed():
    return json.loads(tracereader("ls", "--json").stdout)["traces"]


def test_no_folder_is_no_error_unless_it_was_named(tmp_path):
    assert listed() == []
    assert "no traces" in tracereader("ls").stderr
    assert "Removed 0 rings" in tracereader("clean").stdout
    tracereader("ls", tmp_path / "missing", status=2)
    tracereader("clean", tmp_path / "missing", status=2)


def test_ls_shows_trees_and_their_running_processes(program):
    recorded = program("recorded.c")
    ended = run("sh", "-c", f"{recorded}; exit 3", "\x1b[31m", env=PRELOAD, status=3)
    with started(recorded, "daemon", env=PRELOAD | {"LIBTRACE_MODE": "events"}) as parent:
        assert parent.stdout.readline() == "ready\n"
        parent.wait()
        first, second = listed()
        text = tracereader("ls").stdout
    assert (first["pid"], first["running"]) == (ended.pid, False)
    assert "recorded" in [each["command"] for each in first["processes"]]
    assert second["running"]
    assert [each["end"] for each in second["processes"]] == ["exit", "running"]

    _, first_row, second_row, daemon_row = text.splitlines()
    assert first_row.split()[:2] == [str(ended.pid), "full"]
    assert "exit 3" in first_row
    assert second_row.split()[:2] == [str(parent.pid), "events"]
    assert "running" in daemon_row
    assert "\x1b" not in text


def test_clean_removes_only_rings_of_ended_processes(program, trace_folder):
    recorded = program("recorded.c")
    run(recorded, env=PRELOAD)
    (ended,) = trace_folder.iterdir()
    (trace_folder / "notes.txt").write_text("mine")
    (trace_folder / f"1{ended.name}").write_text("only named like a ring")
    (trace_folder / "folder").mkdir()
    tracereader("save", "-o", trace_folder / "kept.trace", ended)
    with started(recorded, "wait", env=PRELOAD) as running:
        assert running.stdout.readline() == "ready\n"
        before = set(trace_folder.iterdir())
        assert "Removed 1 ring " in tracereader("clean").stdout
        assert before - set(trace_folder.iterdir()) == {ended}


def test_clean_leaves_a_running_tree_whole(program, trace_folder):
    recorded = program("recorded.c")
    with started("sh", "-c", f"{recorded}; {recorded} daemon", env=PRELOAD) as root:
        assert root.stdout.readline() == "ready\n"
        root.wait()
        assert "Removed 0 rings" in tracereader("clean").stdout
        assert stats(f"--min-size={LARGE}")["allocations"] == 2
    wait_until(lambda: not listed()[0]["running"])
    tracereader("clean")
    assert list(trace_folder.iterdir()) == []


def test_clean_leaves_a_tree_that_runs_on_untraced(trace_folder):
    script = "/bin/true; exec env -i /bin/sh -c 'echo ready; read line'"
    with started("sh", "-c", script, env=PRELOAD) as root:
        assert root.stdout.readline() == "ready\n"
        assert "Removed 0 rings" in tracereader("clean").stdout
    tracereader("clean")
    assert list(trace_folder.iterdir()) == []


def test_clean_takes_over_from_a_killed_recorder(program, trace_folder, tmp_path):
    command = ("record", "-o", tmp_path / "out.trace", program("recorded.c"), "wait")
    with started(TRACEREADER, *command) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        assert "Removed 0 rings" in tracereader("clean").stdout
        assert [each["running"] for each in listed()] == [True]
        recorder.kill()
        recorder.communicate("\n")
        wait_until(lambda: not listed()[0]["running"])
    assert "Removed 1 ring " in tracereader("clean").stdout
    assert list(trace_folder.iterdir()) == []
