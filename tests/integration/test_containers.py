"""What a container changes: its root is an overlayfs, and it has its own pids and clocks."""

import contextlib
import json
import os
import time
from pathlib import Path

import pytest
from recording_support import LARGE, SMALL, started, wait_until
from ring_support import pick, preloaded
from service_support import control, mode_of, service
from skips import SEES_EVERY_PROCESS
from support import LIBTRACE, TRACEREADER, require, run, stats, tracereader

UNSHARE = ["unshare", *(["--map-root-user"] if os.geteuid() else [])]
OWN_PIDS = [*UNSHARE, "--pid", "--fork", "--kill-child"]
OWN_PROC = [*OWN_PIDS, "--mount-proc"]
TRACED = ["env", f"LD_PRELOAD={LIBTRACE}"]
CHURN = (f"--min-size={SMALL}", f"--max-size={SMALL}")
MINUTE_NS = 60 * 10**9
HOUR_SECONDS = 3600


def own_clocks(seconds):
    return [*UNSHARE, "--time", "--fork", f"--monotonic={seconds}", f"--boottime={seconds}"]


def usable(prefix):
    require("unshare")
    result = run(*prefix, "true", status=None)
    if result.returncode:
        pytest.skip(f"namespaces are not permitted: {result.stderr.strip()}")
    return prefix


@pytest.fixture
def overlay(tmp_path, monkeypatch):
    """Makes LIBTRACE_DIR a folder on an overlayfs, and gives it. The layers are on a tmpfs, since
    the tests may themselves be running on an overlayfs, which cannot be an upper layer."""
    require("unshare", "mount")
    point = tmp_path / "layers"
    point.mkdir()
    script = """mount -t tmpfs tmpfs "$1" && cd "$1" && mkdir lower upper work root &&
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root &&
        echo mounted && read line"""
    with started(*UNSHARE, "--mount", "sh", "-c", script, "-", point) as holder:
        if holder.stdout.readline() != "mounted\n":
            pytest.skip(f"cannot mount a tmpfs with an overlayfs: {holder.stderr.read().strip()}")
        folder = Path(f"/proc/{holder.pid}/root{point}/root")
        monkeypatch.setenv("LIBTRACE_DIR", str(folder))
        yield folder


def inside(overlay):
    """Runs a command where the overlayfs is mounted, so that it needs no /proc to reach it."""
    _, _, holder, _, *path = overlay.parts
    enter = ["nsenter", "-t", holder, "--mount", *(["--user"] if os.geteuid() else [])]
    return [*enter, "--preserve-credentials", "env", f"LIBTRACE_DIR={Path('/', *path)}"]


def ends_of_recorded(totals, *keys):
    return sorted(pick(one, *keys) for one in totals["processes"] if one["command"] == "recorded")


@contextlib.contextmanager
def waiting(program, *prefix):
    with started(*prefix, *TRACED, program("recorded.c"), "wait") as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def running(*prefix):
    listing = json.loads(run(*prefix, TRACEREADER, "ls", "--json").stdout)
    return [tree["running"] for tree in listing["traces"]]


def require_sight_of_every_process():
    if not SEES_EVERY_PROCESS:
        pytest.skip("this container cannot tell that a process outside it has ended")


@pytest.mark.parametrize("prefix", [[], OWN_PIDS, OWN_PROC], ids=["host", "pids", "proc"])
def test_a_recorder_follows_its_programs_on_overlayfs(program, overlay, prefix):
    recorded = program("recorded.c")
    script = f"{recorded} crash; sleep 0.2; exec {recorded} churn"
    command = ("stats", "--json", *CHURN, "--", *usable(prefix), "sh", "-c", script)
    totals = json.loads(run(*inside(overlay), TRACEREADER, *command).stdout)
    assert totals["lost_events"] == 0
    assert ends_of_recorded(totals, "end", "allocations") == [("exit", 301000), ("signal", 1000)]


@pytest.mark.parametrize(
    "prefix", [[], OWN_PIDS, OWN_PROC, own_clocks(100000)], ids=["host", "pids", "proc", "clocks"]
)
def test_a_ring_on_overlayfs_is_kept_until_its_writer_is_killed(program, overlay, prefix):
    if "--pid" in prefix:
        require_sight_of_every_process()
    with waiting(program, *inside(overlay), *usable(prefix)):
        (ring,) = overlay.iterdir()
        # Older than any sign of life that a writer out of sight is believed by.
        os.utime(ring, (0, 0))
        assert running() == [True]
        assert "Removed 0 rings" in tracereader("clean").stdout
        run("true", env=preloaded(budget=1))
        assert ring.exists()
    wait_until(lambda: not any(running()))
    wait_until(lambda: run("true", env=preloaded(budget=1)) and not ring.exists())


def test_a_writer_out_of_sight_is_not_taken_for_ended(program, overlay):
    with waiting(program):
        # The folder is reached through a /proc that the reader is about to lose.
        listing = run(*usable(OWN_PROC), TRACEREADER, "ls", "--json", ".", cwd=overlay).stdout
    assert [tree["running"] for tree in json.loads(listing)["traces"]] == [True]


def in_new_container(overlay, *command):
    return run(*inside(overlay), *usable(OWN_PROC), *command)


def sweep_in_new_container(overlay, budget):
    # A start may stop after two removals.
    for _ in range(3):
        in_new_container(overlay, *TRACED, f"LIBTRACE_BUDGET={budget}", "true")


def make_silent(ring, hours):
    os.utime(ring, (0, time.time() - hours * HOUR_SECONDS))


@pytest.mark.parametrize("hours", [1, 10000])
@pytest.mark.parametrize("remover", ["clean", "budget"])
def test_a_sibling_container_removes_only_what_has_ended(program, overlay, remover, hours):
    with waiting(program, *inside(overlay), *usable(OWN_PROC)) as process:
        (idle,) = overlay.iterdir()
        in_new_container(overlay, *TRACED, "true")
        (ended,) = set(overlay.iterdir()) - {idle}
        make_silent(idle, hours)
        if remover == "clean":
            assert " unknown " in in_new_container(overlay, TRACEREADER, "ls").stdout
            reading = f'{TRACEREADER} stats --json "$LIBTRACE_DIR/{idle.name}"'
            assert "may only be idle" in in_new_container(overlay, "sh", "-c", reading).stderr
            in_new_container(overlay, TRACEREADER, "clean")
        else:
            sweep_in_new_container(overlay, 1)
        assert (idle.exists(), ended.exists()) == (True, False)
        process.communicate("\n")
    assert pick(stats(*CHURN, idle), "complete", "allocations") == (True, 1001000)
    in_new_container(overlay, TRACEREADER, "clean")
    assert not idle.exists()


def test_a_sibling_container_knows_that_a_process_was_killed(program, overlay):
    with waiting(program, *inside(overlay)):
        (ring,) = overlay.iterdir()
    listing = in_new_container(overlay, TRACEREADER, "ls", "--json").stdout
    assert [tree["running"] for tree in json.loads(listing)["traces"]] == [False]
    sweep_in_new_container(overlay, 1)
    assert not ring.exists()


def test_the_budget_removes_no_idle_sibling_however_many_there_are(program, overlay):
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(waiting(program, *inside(overlay)))
        rings = list(overlay.iterdir())
        for ring in rings:
            make_silent(ring, 10000)
        sweep_in_new_container(overlay, 1)
        assert [ring.exists() for ring in rings] == [True] * 4


@pytest.mark.parametrize("way", ["pthread_exit", "syscall", "seccomp", "keys", "mutex"])
def test_a_process_that_cannot_be_marked_stays_undecided(program, overlay, way):
    server = program("shim/main_thread_leaves.c", "-pthread")
    with started(*inside(overlay), *TRACED, server, way) as process:
        assert process.stdout.readline() == "ready\n"
        (ring,) = overlay.iterdir()
        make_silent(ring, 10000)
        sweep_in_new_container(overlay, 1)
        in_new_container(overlay, TRACEREADER, "clean")
        assert ring.exists()
        assert running() == [True]


def without_proc():
    script = 'mount -t tmpfs tmpfs /proc && exec "$@"'
    return usable([*UNSHARE, "--mount", "sh", "-c", script, "-"])


def test_an_idle_writer_without_proc_is_not_taken_for_ended(program, overlay):
    require_sight_of_every_process()
    with waiting(program, *inside(overlay), *without_proc()):
        (ring,) = overlay.iterdir()
        os.utime(ring, (0, 0))
        assert running() == [True]
        assert "Removed 0 rings" in tracereader("clean").stdout
    os.utime(ring, (0, 0))
    wait_until(lambda: running() == [False])


def test_a_reader_finds_its_library_without_proc():
    assert os.path.samefile(run(*without_proc(), TRACEREADER, "--libpath").stdout.strip(), LIBTRACE)


def test_a_sandbox_of_one_user_keeps_that_users_folder(program, tmp_path):
    sandbox = usable(["unshare", "--map-user=4321"])
    default = {"TMPDIR": tmp_path, "LIBTRACE_DIR": None}
    run(*TRACED, *sandbox, program("recorded.c"), env=default)
    assert [path.name for path in tmp_path.iterdir()] == [f"libtrace-{os.geteuid()}"]
    for prefix in [], sandbox:
        result = run(*prefix, TRACEREADER, "stats", "--json", *CHURN, env=default)
        assert pick(json.loads(result.stdout), "complete", "allocations") == (True, 1000)


def test_a_recorder_that_is_the_first_process_reaps_orphans(tmp_path):
    script = "pid=$(sleep 0.1 >&- & echo $!); while kill -0 $pid; do sleep 0.05; done; exit 7"
    command = ("record", "-o", tmp_path / "out.trace", "--", "sh", "-c", script)
    run(*usable(OWN_PROC), TRACEREADER, *command, status=7)


def test_a_process_on_overlayfs_is_found_by_its_pid(program, overlay, tmp_path):
    output = tmp_path / "out.trace"
    with waiting(program, *inside(overlay)) as process:
        assert control(process.pid, "sampled").endswith("full -> sampled\n")
        tracereader("record", "-p", process.pid, "--duration=10ms", "-o", output)
    assert stats(output)["processes"][0]["end"] == "running"


def test_a_reader_does_not_take_another_with_its_pid_for_itself(program, trace_folder):
    with waiting(program, *usable(OWN_PIDS)):
        result = run(*OWN_PIDS, TRACEREADER, "stats", "--json", *CHURN, trace_folder)
    (process,) = json.loads(result.stdout)["processes"]
    assert pick(process, "pid", "allocations") == (1, 1000)


def test_a_program_of_another_namespace_is_missed_at_once(program, trace_folder):
    run(*usable(OWN_PIDS), *TRACED, "env", "LIBTRACE_DIR=/dev/null/rings", program("recorded.c"))
    assert not stats(trace_folder)["complete"]


def test_the_fate_of_a_pid_stays_in_its_namespace(program, trace_folder):
    recorded = program("recorded.c")
    for action in ("crash", "", "crash", ""):
        run(*usable(OWN_PIDS), *TRACED, "sh", "-c", f"{recorded} {action}; true")
    ends = ends_of_recorded(stats(trace_folder), "pid", "end")
    assert ends == [(2, "exit"), (2, "exit"), (2, "signal"), (2, "signal")]


@pytest.mark.parametrize("clock", ["tsc", "monotonic"])
@pytest.mark.parametrize("seconds", [100000, -5])
def test_times_do_not_leap_with_a_time_namespace(program, clock, seconds):
    command = [*usable(own_clocks(seconds)), program("recorded.c")]
    env = {"LIBTRACE_CLOCK": clock} if clock != "tsc" else {}
    totals = stats(f"--min-size={LARGE}", "--", *command, env=env)
    assert pick(totals, "complete", "live_bytes") == (True, LARGE)
    assert 0 < totals["peak_time_ns"] - totals["start_time_ns"] < MINUTE_NS


def test_a_recorder_may_have_a_time_namespace_of_its_own(program, tmp_path):
    output = tmp_path / "out.trace"
    if os.geteuid():
        pytest.skip("only root can look at a process from another namespace")
    with service(program, threads=1, mode="counters", size="32K") as server:
        command = ("record", "-p", server.pid, "--duration=100ms", "-o", output)
        run(*usable(own_clocks(100000)), TRACEREADER, *command)
        assert mode_of(server.pid) == "counters"
    totals = stats(output)
    assert pick(totals, "complete", "lost_events") == (True, 0)
    assert totals["peak_time_ns"] - totals["start_time_ns"] < MINUTE_NS


def test_entering_a_time_namespace_does_not_hold_the_recorder_up(program):
    if os.geteuid():
        pytest.skip("only root can enter a time namespace")
    with started(*usable(own_clocks(100000)), "sh", "-c", "echo; read line") as holder:
        holder.stdout.readline()
        enter = ["nsenter", f"--time=/proc/{holder.pid}/ns/time_for_children"]
        totals = stats(f"--min-size={LARGE}", "--", *enter, program("recorded.c"))
    assert totals["live_bytes"] == LARGE
    assert totals["peak_time_ns"] - totals["start_time_ns"] < MINUTE_NS


@pytest.mark.parametrize("inner", [[], OWN_PIDS], ids=["beside", "below"])
def test_a_reader_scans_with_the_proc_of_an_outer_namespace(program, inner):
    command = ("stats", "--json", "--process=job", "--", *inner, program("report/job.c"), "leak")
    totals = json.loads(run(*usable(OWN_PIDS), TRACEREADER, *command).stdout)
    assert pick(totals, "complete", "unreachable_bytes") == (True, 1000)


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def test_a_reader_stops_no_namesake_of_a_process_beside_its_namespace(program):
    if os.geteuid():
        pytest.skip("only root can look at a process from another namespace")
    # Each of the two is the second process of its namespace.
    with waiting(program, *usable(OWN_PIDS), "sh", "-c", '"$@"; true', "-") as unshare:
        pid = only_child(only_child(unshare.pid))
        command = (*OWN_PIDS, "sh", "-c", 'sleep 60 & "$@"', "-", TRACEREADER)
        result = run(*command, "report", "--by=unreachable", "-p", pid, status=None)
        assert "another pid namespace" in run(*command, "attach", "-p", pid, status=2).stderr
    assert "outside this pid namespace" in result.stdout + result.stderr


@pytest.mark.parametrize("call", ["fork", "vfork", "posix_spawn", "system"])
def test_a_child_in_a_new_pid_namespace_is_its_parents(program, call):
    usable(OWN_PIDS)
    start = [*UNSHARE, program("report/spawn_in_namespace.c"), call]
    job = program("report/job.c")
    assert pick(stats("--", *start, job), "complete", "unreachable_bytes") == (True, 0)
    assert not stats("--", *start, program("report/job.c", "-static"))["complete"]
    # Only the program that started the tree has its status checked.
    tracereader("check", "--max-peak=1G", "--", *start, "/bin/false")
