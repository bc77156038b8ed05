"""LIBTRACE_BUDGET."""

import os
import shutil

import pytest
from recording_support import started
from support import LIBTRACE, TOP, dump, run, stats

PRELOAD = {"LD_PRELOAD": LIBTRACE}
TRUE = shutil.which("true")


def usage(*paths):
    return sum(path.stat().st_blocks * 512 for path in paths)


def start_with_budget(budget, *command):
    return run(*command or [TRUE], env=PRELOAD | {"LIBTRACE_BUDGET": budget})


def ring_of(folder, pid):
    return min(folder.glob(f"{pid}-*.ring"))


def test_the_oldest_go_until_the_space_really_used_fits(trace_folder):
    rings = [ring_of(trace_folder, start_with_budget("1M").pid) for _ in range(6)]
    assert all(ring.exists() and ring.stat().st_size > 1 << 20 for ring in rings)
    # Age is that of the last write, not of the start.
    for age, ring in enumerate(rings):
        os.utime(ring, (0, 1000 - age))
    # Two go. A slow start leaves any more than that to the next.
    newest = ring_of(trace_folder, start_with_budget(usage(*rings[:5]) + 4096).pid)
    assert set(trace_folder.iterdir()) == {*rings[:4], newest}


def test_live_rings_and_other_files_stay(program, trace_folder):
    ended = ring_of(trace_folder, run(TRUE, env=PRELOAD).pid)
    shutil.copy(__file__, trace_folder / "1-abc.ring")
    (trace_folder / "2-abc.ring").symlink_to(ended)
    (trace_folder / "3-abc.ring").mkdir()
    os.mkfifo(trace_folder / "4-abc.ring")
    os.link(ended, trace_folder / "renamed-to-keep.ring")
    with started(program("recorded.c"), "wait", env=PRELOAD) as running:
        assert running.stdout.readline() == "ready\n"
        before = set(trace_folder.iterdir())
        assert start_with_budget(1).stderr == ""
        assert before - set(trace_folder.iterdir()) == {ended}


def test_many_at_once_keep_the_folder_near_its_budget(trace_folder):
    one = usage(ring_of(trace_folder, run(TRUE, env=PRELOAD).pid))
    loop = f"for i in $(seq 60); do LD_PRELOAD={LIBTRACE} {TRUE} || echo failed; done"
    result = run("sh", "-c", f"({loop}) & " * 4 + "wait", env={"LIBTRACE_BUDGET": 8 * one})
    assert (result.stdout, result.stderr) == ("", "")
    assert 4 <= len(list(trace_folder.iterdir())) <= 12


def test_a_crowded_folder_is_swept_only_now_and_then(trace_folder):
    trace_folder.mkdir()
    for number in range(1600):
        (trace_folder / f"other-{number}").touch()
    sweeps = 0
    for _ in range(40):
        start_with_budget(1)
        sweeps += len(list(trace_folder.glob("*.ring"))) == 1
    # Each start has a chance of 1%, and the first counts in any case.
    assert sweeps <= 8


def test_the_worse_an_end_the_longer_its_ring_is_kept(trace_folder):
    scripts = ("kill -9 $$", "exit 1", "exit 0", "exit 0")
    rings = [
        ring_of(trace_folder, run("sh", "-c", s, env=PRELOAD, status=None).pid) for s in scripts
    ]
    killed, failed, _, newest = rings
    one = usage(newest)
    for kept in ([killed, failed, newest], [killed, failed], [killed], []):
        sweeper = start_with_budget(usage(*kept) + one)
        ring_of(trace_folder, sweeper.pid).unlink()
        assert set(trace_folder.iterdir()) == set(kept)


def test_killed_processes_do_not_crowd_out_all_others(trace_folder):
    killed = [run("sh", "-c", "kill -9 $$", env=PRELOAD, status=-9).pid for _ in range(8)]
    budget = usage(*trace_folder.iterdir())
    clean = [start_with_budget(budget).pid for _ in range(3)]
    left = {int(ring.name.split("-")[0]) for ring in trace_folder.iterdir()}
    assert left >= {*killed[4:], *clean}
    assert killed[0] not in left


def test_a_crowded_folder_stays_near_its_budget_and_keeps_a_crash(program, trace_folder):
    server = program("services/recycler.c")
    run(server, 1, env=PRELOAD)
    budget = 300 * min(map(usage, trace_folder.iterdir()))
    crashed = run(server, 1500, "crash", env=PRELOAD | {"LIBTRACE_BUDGET": budget}).stdout.split()[
        0
    ]
    assert list(trace_folder.glob(f"{crashed}-*.ring"))
    assert 0.9 * budget < usage(*trace_folder.glob("*.ring")) < 1.8 * budget


def test_rings_of_version_1_are_swept(trace_folder):
    trace_folder.mkdir()
    shutil.copy(TOP / "tests/fixtures/version-1.ring", trace_folder / "1-abc.ring")
    sweeper = start_with_budget(1)
    assert list(trace_folder.iterdir()) == [ring_of(trace_folder, sweeper.pid)]


def test_a_bad_budget_is_named():
    assert "LIBTRACE_BUDGET=lots is ignored" in start_with_budget("lots").stderr


@pytest.mark.parametrize("how", ["fork", "spawn"])
@pytest.mark.parametrize("generation", [0, 1, 2])
def test_a_tree_that_lost_a_ring_is_not_complete(program, trace_folder, how, generation):
    pids = run(program("services/generations.c"), how, 2, env=PRELOAD).stdout.split()
    assert stats(trace_folder)["complete"]
    rings = list(trace_folder.iterdir())
    lost = ring_of(trace_folder, pids[generation])
    os.utime(lost, (0, 0))
    sweeper = start_with_budget(usage(*rings) + 4096)
    ring_of(trace_folder, sweeper.pid).unlink()
    assert set(rings) - set(trace_folder.iterdir()) == {lost}

    assert not stats(trace_folder)["complete"]
    assert not stats()["complete"]
    assert {event["pid"] for event in dump(trace_folder)} == {
        int(pid) for pid in pids if pid != pids[generation]
    }
