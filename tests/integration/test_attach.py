"""`attach` and `detach`."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import support
from attach_support import (
    OBEDIENT,
    STATIC_JEMALLOC,
    attach,
    changed_code,
    detach,
    first_marked_stack,
    marked,
    needs_patching,
    obedient,
)
from recording_support import started
from support import LIBTRACE, WORKLOADS, assert_whole, stats, tracereader

pytestmark = needs_patching
MIB = 1 << 20
NOBODY = 65534
SHELL_THAT_OBEYS = ["sh", "-c", "while read line; do echo $$; done; echo intact"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can do this")


@pytest.fixture
def running(program):
    with obedient(program(OBEDIENT)) as process:
        yield process


@contextlib.contextmanager
def awkward(program, scenario, *flags):
    with started(program("attach/awkward.c", "-O2", *flags), scenario) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        output, errors = process.communicate("\n")
        assert (output.split()[-1:], errors, process.returncode) == (["intact"], "", 0)


def test_trace_starts_at_the_attach(running):
    running.tell("leak")
    assert "attached" in attach(running.pid).stdout
    for command in "leak", "leak", "free old", "map":
        running.tell(command)
    figures = stats("-p", running.pid)
    assert_whole(figures)
    assert (figures["allocations"], figures["live_blocks"], figures["inherited_frees"]) == (2, 2, 1)
    assert figures["peak_mapped_bytes"] == 3 * MIB and figures["processes"][0]["joined"]
    assert first_marked_stack("-p", running.pid)[:4] == ["mark", "leak", "obey", "main"]


ALLOCATORS = {
    "glibc": [],
    "jemalloc": ["-DJEMALLOC", "-ljemalloc"],
    "mimalloc": ["-DMIMALLOC", "-lmimalloc"],
    "tcmalloc": ["-DTCMALLOC", "-l:libtcmalloc_minimal.so.4"],
    "static jemalloc": ["-DJEMALLOC", *STATIC_JEMALLOC],
    "glibc without PIE": ["-no-pie", "-fno-pie"],
}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_call_counts_once_and_the_code_is_restored(program, allocator):
    support.require_linkable(*ALLOCATORS[allocator])
    with obedient(program(OBEDIENT, *ALLOCATORS[allocator])) as running:
        attach(running.pid)
        assert "libc.so.6" in changed_code(running.pid)
        running.tell("every")
        assert marked("-p", running.pid) == (8, 8, 0)
        figures = stats("-p", running.pid)
        assert_whole(figures)
        assert (figures["allocations"], figures["frees"], figures["inherited_frees"]) == (10, 10, 0)
        assert figures["peak_mapped_bytes"] == 0
        detach(running.pid)
        assert changed_code(running.pid) == set()
        running.tell("every")


@pytest.mark.parametrize("mode", ["heap", "counters", "sampled"])
def test_settings_are_flags(running, mode, tmp_path):
    attach(running.pid, "--mode", mode, "--dir", tmp_path / "chosen")
    running.tell("every")
    running.tell("every")
    figures = stats(tmp_path / "chosen")
    assert (figures["processes"][0]["mode"], figures["allocations"]) == (mode, 20)


def test_the_ledger_answers_for_it(running):
    attach(running.pid, "--mode=heap")
    for command in "leak", "every", "free old", "leak":
        running.tell(command)
    report = tracereader("report", "--by=leaks", "--json", "-p", running.pid).stdout
    assert json.loads(report)["bytes"] == 2 * 7744 == stats("-p", running.pid)["live_bytes"]


def test_a_block_that_only_an_older_one_holds_is_reachable(running):
    attach(running.pid)
    for command in "hang on old", "leak", "leak", "leak", "every":
        running.tell(command)
    report = tracereader("report", "--by=unreachable", "--json", "-p", running.pid).stdout
    assert json.loads(report)["blocks"] == 2


def test_a_thread_that_waits_in_a_hook_is_no_obstacle(program):
    with awkward(program, "joining_later") as process:
        attach(process.pid)
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "ready\n"
        detach(process.pid)
        attach(process.pid)


def test_threads_children_and_later_libraries(running, program):
    plugin = program("attach/plugin.c", "-shared", "-fPIC", name="libplugin.so")
    attach(running.pid)
    running.tell(f"load {plugin}")
    assert first_marked_stack("-p", running.pid)[0] == "work"
    running.tell("thread")
    running.tell("child")
    figures = stats("-p", running.pid)
    assert_whole(figures)
    parent, child = sorted(figures["processes"], key=lambda each: each["start_time_ns"])
    assert (parent["threads"], parent["peak_mapped_bytes"]) == (2, 5 * MIB)
    # An ending thread's cache is not freed a second time.
    assert parent["inherited_frees"] == 0
    assert (child["allocations"], child["exit_status"]) == (1, 0)
    assert marked("-p", running.pid) == (3, 1, 1)


def test_detach_ends_the_trace_and_another_can_begin(running, trace_folder):
    def mappings():
        return Path(f"/proc/{running.pid}/maps").read_text().count("\n")

    descriptors = os.listdir(f"/proc/{running.pid}/fd")
    counts = []
    for leaks in 1, 2, 3:
        attach(running.pid)
        assert "attached already" in attach(running.pid, status=2).stderr
        for _ in range(leaks):
            running.tell("leak")
        assert marked("-p", running.pid) == (leaks, 0, leaks)
        assert "detached" in detach(running.pid).stdout
        running.tell("leak")
        running.tell("child")
        counts.append(mappings())
    assert len(set(counts)) == 1 and os.listdir(f"/proc/{running.pid}/fd") == descriptors
    rings = [stats(ring)["processes"][0] for ring in trace_folder.glob("*.ring")]
    assert sorted((ring["allocations"], ring["end"]) for ring in rings) == [
        (leaks, "detached") for leaks in (1, 2, 3)
    ]
    assert "nothing is attached" in detach(running.pid, status=2).stderr


@pytest.mark.parametrize("command", ["record", "top", "serve", "stats"])
def test_an_untraced_process_says_how_to_attach(running, command, tmp_path):
    result = tracereader(command, "-p", running.pid, status=2, cwd=tmp_path)
    assert f"tracereader attach -p {running.pid}" in result.stderr


def test_python():
    script = """if True:
        import os, sys
        def leaky():
            return bytes(7744 - 33)
        for _ in sys.stdin:
            kept = leaky()
            print(os.getpid(), flush=True)
        print("intact")
    """
    with obedient(sys.executable, "-c", script) as running:
        for shows_python in 1, 0, 1:
            attach(running.pid, f"--python={shows_python}")
            running.tell("again")
            assert marked("-p", running.pid) == (1, 0, 1)
            assert ("leaky" in first_marked_stack("-p", running.pid)) == bool(shows_python)
            detach(running.pid)


@as_root
@pytest.mark.parametrize("has_proc", [True, False])
def test_container_without_the_library(program, tmp_path, has_proc):
    if support.run("unshare", "-mpf", "true", status=None).returncode:
        pytest.skip("no new namespace can be made")
    root = tmp_path / "root"
    for folder in "tmp", "proc":
        (root / folder).mkdir(parents=True)
    mount = [f"--mount-proc={root}/proc"] if has_proc else []
    with obedient("unshare", "-mpf", *mount, program(OBEDIENT), root) as running:
        outer = running.process.pid
        pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        attach(pid)
        running.tell("leak")
        assert marked("-p", pid) == (1, 0, 1)
        assert os.listdir(root / "tmp") == ["libtrace-0"]
        detach(pid)


@pytest.mark.parametrize(
    "scenario",
    ["waiting_in_poll", "waiting_in_epoll", "with_errors_pending", "first_thread_gone"],
)
def test_the_borrowed_thread_notices_nothing(program, scenario):
    with awkward(program, scenario) as process:
        for _ in range(2):
            attach(process.pid)
            detach(process.pid)


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("holding_loaders_lock", "held the loader's lock"),
        ("holding_allocators_lock", "within the allocator"),
        ("in_handler", "a signal's handler"),
    ],
)
def test_a_thread_that_waits_with_a_lock_is_left_alone(program, scenario, reason):
    with awkward(program, scenario, "-DOWN_MALLOC") as process:
        assert reason in attach(process.pid, status=2).stderr
        process.stdin.write("\n")
        process.stdin.flush()
        assert process.stdout.readline() == "ready\n"
        attach(process.pid)


@pytest.mark.parametrize(
    ("scenario", "reason"),
    [
        ("killed_for_memfd", "seccomp filter"),
        ("killed_for_restart", "seccomp filter"),
        ("with_small_files", "limit on the size of files"),
    ],
)
def test_what_could_kill_it_is_refused(program, scenario, reason):
    with awkward(program, scenario) as process:
        assert reason in attach(process.pid, status=2).stderr
        assert "nothing is attached" in detach(process.pid, status=2).stderr


def test_a_harmless_filter_is_no_obstacle(program):
    if support.run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("the system does not allow it")
    with awkward(program, "denied_memfd") as process:
        attach(process.pid)


def test_static_program_is_refused(program):
    with obedient(program(OBEDIENT, "-static", "-w")) as running:
        assert "statically linked" in attach(running.pid, status=2).stderr


def test_musl_program_is_refused(tmp_path):
    support.require("musl-gcc")
    source = tmp_path / "waits.c"
    source.write_text(
        '#include <unistd.h>\nint main() { char c; write(1, "\\n", 1); read(0, &c, 1); }'
    )
    support.run("musl-gcc", source, "-o", tmp_path / "waits")
    with started(tmp_path / "waits") as process:
        process.stdout.readline()
        assert "its C library is musl" in attach(process.pid, status=2).stderr
        assert process.communicate() == ("", "") and process.returncode == 0


def test_stopped_process_is_refused_and_stays_stopped(running):
    running.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, running.pid, os.WSTOPPED)
    assert "it is stopped" in attach(running.pid, status=2).stderr
    assert "T (stopped)" in Path(f"/proc/{running.pid}/status").read_text()
    running.process.send_signal(signal.SIGCONT)


def test_preloaded_process_is_refused(program):
    with obedient(program(OBEDIENT), env={"LD_PRELOAD": LIBTRACE}) as running:
        assert "LD_PRELOAD" in attach(running.pid, status=2).stderr
        assert "LD_PRELOAD" in detach(running.pid, status=2).stderr


@as_root
def test_another_users_process_is_refused():
    without_rights = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    with obedient("setpriv", f"--reuid={NOBODY}", *SHELL_THAT_OBEYS) as other:
        result = support.run(
            *without_rights, support.TRACEREADER, "attach", "-p", other.pid, status=2
        )
    assert "another user" in result.stderr


def test_a_folder_that_it_cannot_write_to(running):
    assert "cannot write to /proc/none" in attach(running.pid, "--dir=/proc/none", status=2).stderr
    assert changed_code(running.pid) == set()
    attach(running.pid)


def test_killed_at_any_step(program, trace_folder):
    """Threads that allocate without pause come to no harm, and the next run carries on."""
    restless = program(WORKLOADS / "restless.c", "-O2")
    killer = program("attach/killer.c", "-shared", "-fPIC", name="libkiller.so")

    def killed(command, pid, step):
        environment = {"LD_PRELOAD": killer, "KILL_AT": step, "LIBTRACE_MODE": "sampled"}
        return tracereader(command, "-p", pid, env=environment, status=None).returncode < 0

    def after_each_kill(subject, steps):
        with started(*subject) as process:
            process.stdin.write("\n")
            process.stdin.flush()
            process.stdout.readline()
            for step in steps:
                # Its very last steps only let the process go.
                if killed("attach", process.pid, step):
                    again = attach(process.pid, "--mode=sampled", status=None)
                    assert not again.returncode or "attached already" in again.stderr
                assert "did not finish" not in tracereader("stats", "-p", process.pid).stdout
                if killed("detach", process.pid, step):
                    detach(process.pid, status=None)
                assert "attach -p" in tracereader("stats", "-p", process.pid, status=2).stderr
            assert process.communicate() == ("intact\n", "")

    # A first attach has the most steps of its own.
    for step in range(3, 48, 2):
        after_each_kill([program(OBEDIENT)], [step])
    after_each_kill([restless, 2], range(20, 260, 24))
    shutil.rmtree(trace_folder)


def test_a_half_finished_attach_passes_for_no_trace(running, program):
    killer = program("attach/killer.c", "-shared", "-fPIC", name="libkiller.so")
    for step in range(20, 200, 10):
        environment = {"LD_PRELOAD": killer, "KILL_AT": step}
        attach(running.pid, env=environment, status=-signal.SIGKILL)
        if (
            changed_code(running.pid) == {"libc.so.6"}
            and not tracereader(
                "stats", "-p", running.pid, status=None, stdout=subprocess.DEVNULL
            ).returncode
        ):
            break
    running.tell("leak")
    assert not stats("-p", running.pid)["complete"]
    assert "did not finish" in tracereader("stats", "-p", running.pid).stdout


def test_children_from_before_are_named():
    with started("sh", "-c", "exec 3<&0; cat <&3 & echo $!; wait") as shell:
        child = shell.stdout.readline().strip()
        assert f"of their own: {child}" in attach(shell.pid).stderr
