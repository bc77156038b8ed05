"""Disks, folders and processes that fail: the program is unharmed, and the reader says what is
missing. Faults of record's and save's own output are in their tests."""

import contextlib
import errno
import json
import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
from recording_support import started, wait_until
from ring_support import MARKED, MIB, QUICK_REUSE, handover_calls, pick, preloaded, replay
from support import TRACEREADER, dump, require, run, stats, tracereader

ROUNDS = 200000
CALLS = handover_calls(2, ROUNDS)


@pytest.fixture
def busy(program):
    """A command that says "ready", waits for a line, writes some 15 MiB of events, says "done"."""
    return [program("ring/handover.c"), 2, ROUNDS]


@pytest.fixture
def mount(tmp_path):
    """mount(size, option) gives the root of a file system that no other process has. It is a
    tmpfs: a disk image would need a loop device, which belongs to the whole machine."""
    require("unshare", "mount")
    stack = contextlib.ExitStack()

    def make(size, option="rw"):
        point = tmp_path / "mounted"
        point.mkdir()
        arguments = ["-t", "tmpfs", "-o", f"size={size},{option}", "tmpfs"]
        namespace = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
        script = 'mount "$@" && echo mounted && read line'
        holder = stack.enter_context(
            started(*namespace, "sh", "-c", script, "-", *arguments, point)
        )
        if holder.stdout.readline() != "mounted\n":
            pytest.skip(f"cannot mount a tmpfs: {holder.stderr.read().strip()}")
        return Path(f"/proc/{holder.pid}/root{point}")

    with stack:
        yield make


def fill(folder):
    with open(folder / "filler", "wb", buffering=0) as filler, pytest.raises(OSError) as failure:
        while True:
            filler.write(bytes(4096))
    assert failure.value.errno == errno.ENOSPC


@contextlib.contextmanager
def interrupted(*command, **options):
    """Runs the body between the program's "ready" and its work, which must then succeed."""
    with started(*command, **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        output, process.errors = process.communicate("\n")
        assert output == "done\n"


def wait_for_events(recording):
    wait_until(lambda: "alloc" in tracereader("dump", recording, status=None).stdout)


def assert_loss_is_counted(source, cause):
    result = tracereader("stats", "--json", source)
    totals = json.loads(result.stdout)
    assert cause in result.stderr
    assert "raise LIBTRACE_SIZE" not in result.stderr
    assert pick(totals, "complete", "ledger") == (False, True)
    # Beside the marked calls, each thread's creation allocates once, and there are a few events
    # that are no calls.
    assert pick(totals, "allocations", "frees") == (CALLS + 2, CALLS)
    events = 2 * CALLS - ROUNDS
    assert events < totals["events"] + totals["lost_events"] < events + 1000


def test_a_tiny_file_system_gets_a_small_ring_and_keeps_some_room(busy, mount):
    disk = mount(2 * MIB)
    result = run(*busy, env=preloaded(dir=disk / "rings"))
    assert (result.stdout, result.stderr) == ("ready\ndone\n", "")
    assert_loss_is_counted(disk / "rings", "its file system had no more room")
    assert shutil.disk_usage(disk).free >= MIB // 16


def test_a_file_system_that_fills_up_during_the_run(busy, mount):
    disk = mount(8 * MIB)
    with interrupted(*busy, env=preloaded(dir=disk / "rings")) as process:
        fill(disk)
    assert (process.returncode, process.errors) == (0, "")
    assert_loss_is_counted(disk / "rings", "could not get more disk space")


@pytest.mark.parametrize(("option", "cause"), [("rw", "No space left"), ("ro", "Read-only")])
def test_a_file_system_that_takes_nothing(machine, mount, option, cause):
    disk = mount(MIB, option)
    if option == "rw":
        fill(disk)
    result = machine.trace(
        machine.program("ring/handover.c"), 2, 100, env={"LIBTRACE_DIR": disk}
    ).result
    assert result.stdout == "ready\ndone\n"
    (line,) = result.stderr.splitlines()
    assert str(disk) in line
    assert cause in line
    assert not list(disk.glob("*.ring"))


@pytest.mark.parametrize(
    ("limit", "size", "cause"),
    [(resource.RLIMIT_FSIZE, MIB, "ulimit -f"), (resource.RLIMIT_AS, 64 * MIB, "ulimit -v")],
)
def test_a_resource_limit_gets_a_small_ring(busy, trace, limit, size, cause):
    traced = trace(
        *busy, env=QUICK_REUSE, preexec_fn=lambda: resource.setrlimit(limit, (size, size))
    )
    assert_loss_is_counted(traced.folder, cause)


def test_a_folder_that_is_deleted_during_the_run(busy, trace_folder, tmp_path):
    with interrupted(*busy, env=preloaded()) as process:
        (ring,) = trace_folder.iterdir()
        kept = ring.open("rb")
        shutil.rmtree(trace_folder)
    assert (process.returncode, process.errors) == (0, "")
    assert not trace_folder.exists()
    with kept:
        totals = stats(f"/proc/{os.getpid()}/fd/{kept.fileno()}", *MARKED)
    assert pick(totals, "complete", "allocations") == (True, CALLS)


def test_a_recording_names_the_child_that_found_no_folder(tmp_path):
    output = tmp_path / "out.trace"
    script = 'echo ready; read line; rm -r "$LIBTRACE_DIR"; /bin/echo done; exit 0'
    with interrupted(TRACEREADER, "record", "-o", output, "--", "sh", "-c", script):
        wait_for_events(output)
    totals = stats(output)
    assert not totals["complete"]
    assert any("could not write to the trace folder" in note for note in totals["notes"])


@pytest.mark.parametrize("cause", ["is a symbolic link", "belongs to another user"])
def test_a_default_folder_that_may_be_a_trap_is_refused(program, tmp_path, cause):
    folder = tmp_path / f"libtrace-{os.geteuid()}"
    if "link" in cause:
        (tmp_path / "target").mkdir()
        folder.symlink_to("target")
    elif os.geteuid() == 0:
        folder.mkdir(mode=0o777)
        os.chown(folder, 65534, 65534)
    else:
        pytest.skip("only root can make a folder for another user")

    default = {"TMPDIR": tmp_path, "LIBTRACE_DIR": None}
    (line,) = run(program("ring/calls.c"), env=preloaded() | default).stderr.splitlines()
    assert cause in line
    for command in ["stats"], ["ls"], ["clean"], ["record", "-o", tmp_path / "out", "--", "true"]:
        assert cause in tracereader(*command, env=default, status=2).stderr
    assert not list(folder.iterdir())


def test_a_program_killed_at_any_moment_leaves_a_complete_trace(program, tmp_path):
    moments = random.Random(1)
    for attempt in range(30):
        folder = tmp_path / str(attempt)
        settings = preloaded(dir=folder, latency=attempt % 2) | QUICK_REUSE
        with started(program("ring/handover.c"), 3, 10**6, env=settings) as process:
            assert process.stdout.readline() == "ready\n"
            print(file=process.stdin, flush=True)
            time.sleep(moments.uniform(0, 0.01))
            process.kill()
        totals = stats(folder)
        assert pick(totals, "complete", "unmatched_frees") == (True, 0)
        # The slots, each thread's two blocks in hand, and what its creation allocated.
        assert 8 - 3 <= totals["live_blocks"] <= 8 + 3 * 3
        if totals["events"] < 20000:
            replay(dump(folder))
        shutil.rmtree(folder)


def test_a_program_outlives_its_recorder(busy, tmp_path, trace_folder):
    with interrupted(
        TRACEREADER, "record", "--size=64K", "-o", tmp_path / "out", *busy
    ) as recorder:
        recorder.kill()
    (rings,) = trace_folder.iterdir()
    wait_until(lambda: stats(rings)["processes"][0]["end"] == "exit")
    assert_loss_is_counted(rings, "stopped waiting for a recorder")


def test_suspending_the_recorder_with_its_program_loses_nothing(busy, tmp_path):
    output = tmp_path / "out.trace"
    with started(TRACEREADER, "record", "--size=32K", "-o", output, *busy) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        print(file=recorder.stdin, flush=True)
        time.sleep(0.05)
        os.killpg(recorder.pid, signal.SIGSTOP)
        time.sleep(1.2)
        os.killpg(recorder.pid, signal.SIGCONT)
        assert recorder.communicate()[0] == "done\n"
    assert pick(stats(output, *MARKED), "complete", "allocations") == (True, CALLS)


def test_a_recorder_that_runs_out_of_disk(busy, mount):
    disk = mount(4 * MIB)
    output = disk / "out.trace"
    command = [TRACEREADER, "record", "-o", output, *busy]
    with interrupted(*command, env={"LIBTRACE_DIR": disk / "rings"}) as recorder:
        wait_for_events(output)
        fill(disk)
    assert recorder.returncode == 2
    totals = stats(output)
    assert not totals["complete"]
    assert f"No space left on device; it has the first {totals['events']:,} " in recorder.errors
