"""`record`, and `-- PROGRAM` as a source."""

import fcntl
import json
import os
import resource
import shutil
import signal
import termios

import pytest
from recording_support import LARGE, SMALL, started, wait_until
from support import LIBTRACE, TRACEREADER, dump, line_of, require, run, stats, tracereader


@pytest.fixture
def recorded(program):
    return program("recorded.c")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.trace"


def count_of_size(source, size):
    events = dump("--min-size", size, "--max-size", size, source)
    return sum(event["event"] == "alloc" for event in events)


def test_a_recording_has_every_call_through_a_tiny_ring(recorded, output, trace, trace_folder):
    result = tracereader("record", "-o", output, "--size", "256K", "--", recorded, "churn")
    assert result.stdout == ""
    assert str(output) in result.stderr
    figures, expected = stats(output), trace(recorded, "churn").stats()
    assert figures["complete"]
    assert figures["allocations"] == 301001
    for key in ("allocations", "frees", "bytes_allocated", "peak_bytes", "live_bytes"):
        assert figures[key] == expected[key]
    assert list(trace_folder.iterdir()) == []


def test_a_recording_carries_its_symbols(recorded, output, tmp_path):
    copy = shutil.copy(recorded, tmp_path / "gone")
    tracereader("record", "-o", output, copy)
    os.unlink(copy)
    events = dump("--stacks", "--min-size", LARGE, "--max-size", LARGE, output)
    (frame,) = (event["stack"][0] for event in events if event["event"] == "alloc")
    assert frame["function"] == "keep_large_block"
    assert frame["line"] == line_of("recorded.c", "the large block")


def test_the_whole_tree_is_recorded(recorded, output):
    tracereader("record", "-o", output, "sh", "-c", f"{recorded} & {recorded}; wait")
    figures = stats(output)
    assert figures["complete"]
    assert [each["command"] for each in figures["processes"]].count("recorded") == 2


def test_default_names_overwrite_nothing(recorded, tmp_path):
    (tmp_path / "recorded.trace").write_text("mine")
    tracereader("record", recorded, cwd=tmp_path)
    assert (tmp_path / "recorded.trace").read_text() == "mine"
    assert count_of_size(tmp_path / "recorded-2.trace", SMALL) == 1000


def test_input_output_and_status_pass_through(output):
    script = "cat; echo problem >&2; exit 7"
    result = tracereader("record", "-qo", output, "sh", "-c", script, input="text", status=7)
    assert (result.stdout, result.stderr) == ("text", "problem\n")


def disturb_inheritance():
    for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
    os.close(0)


@pytest.mark.parametrize("prepare", [None, disturb_inheritance])
@pytest.mark.parametrize(
    "probe", [("grep", "^Sig[BI]", "/proc/self/status"), ("ls", "/proc/self/fd")]
)
def test_the_program_inherits_what_it_would_have(output, probe, prepare):
    traced = tracereader("record", "-o", output, *probe, preexec_fn=prepare)
    assert traced.stdout == run(*probe, preexec_fn=prepare).stdout


def test_an_existing_preload_stays_behind_ours(output):
    env = {"LD_PRELOAD": "libm.so.6"}
    result = tracereader("record", "-o", output, "printenv", "LD_PRELOAD", env=env)
    assert result.stdout.endswith("libtrace.so:libm.so.6\n")


def test_a_crash_is_imitated_and_leaves_a_complete_file(recorded, output, tmp_path):
    tracereader("record", "-o", output, recorded, "crash", status=-signal.SIGSEGV, cwd=tmp_path)
    figures = stats(output)
    assert figures["complete"]
    assert figures["live_bytes"] == LARGE
    assert figures["processes"][0]["end"] == "signal"


@pytest.mark.parametrize(("name", "status"), [("missing", 127), ("plain", 126)])
def test_a_program_that_cannot_run_harms_no_file(tmp_path, output, name, status):
    (tmp_path / "plain").write_text("")
    output.write_text("old")
    result = tracereader("record", "-o", output, tmp_path / name, status=status)
    assert "cannot run" in result.stderr
    assert output.read_text() == "old"
    tracereader("record", tmp_path / name, status=status, cwd=tmp_path)
    assert not (tmp_path / f"{name}.trace").exists()


@pytest.mark.parametrize(
    "option", ["--mode=ful", "--size=12X", "--size=0", "--depth=0", "--clock=sun", "-o/none/x"]
)
def test_a_bad_option_runs_nothing(tmp_path, option):
    result = tracereader("record", option, "touch", "ran", status=2, cwd=tmp_path)
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_flags_become_settings(output):
    flags = ["--mode", "EVENTS", "--depth", 9, "--latency", "--clock", "monotonic"]
    lines = tracereader("record", "-o", output, *flags, "env").stdout.split("\n")
    for setting in ("MODE=events", "DEPTH=9", "LATENCY=1", "CLOCK=monotonic"):
        assert f"LIBTRACE_{setting}" in lines
    assert "only applies" in tracereader("stats", "--mode=full", output, status=2).stderr


@pytest.mark.parametrize("form", ["--latency {0} --keep {0}", "--latency={0} --keep={0}"])
@pytest.mark.parametrize("value", [0, 1])
def test_switches_take_the_values_of_their_variables(output, trace_folder, form, value):
    result = tracereader("record", "-o", output, *form.format(value).split(), "--", "env")
    assert f"LIBTRACE_LATENCY={value}" in result.stdout.split("\n")
    assert len(list(trace_folder.rglob("*.ring"))) == value


def test_a_ring_that_would_remove_itself_is_still_recorded(recorded, output):
    tracereader("record", "-o", output, recorded, env={"LIBTRACE_KEEP": 0})
    assert count_of_size(output, SMALL) == 1000


def test_results_on_stdout_are_not_mixed_with_the_program():
    result = tracereader("record", "-o", "-", "echo", "hello", text=False)
    assert b"hello\n" in result.stderr
    figures = tracereader("stats", "--json", "-", input=result.stdout, text=False).stdout
    assert json.loads(figures)["complete"]
    assert stats("--", "echo", "hello")["processes"][0]["argv"] == ["echo", "hello"]


def test_a_signal_to_the_recorder_reaches_the_program(recorded, output):
    with started(TRACEREADER, "record", "-o", output, recorded, "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.terminate()
        assert recorder.wait() == -signal.SIGTERM
    assert stats(output)["complete"]


def test_ctrl_c_reaches_the_program_once(recorded, output):
    keyboard, terminal = os.openpty()
    with started(
        *(TRACEREADER, "record", "-o", output, recorded, "interrupts"),
        stdin=terminal,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        # Stopped, the recorder takes its own SIGINT too late for a copy to merge with the first.
        recorder.send_signal(signal.SIGSTOP)
        os.write(keyboard, b"\x03")
        assert recorder.stdout.readline() == "signalled\n"
        recorder.send_signal(signal.SIGCONT)
        size = output.stat().st_size
        wait_until(lambda: output.stat().st_size > max(size, 100))
        recorder.terminate()
        assert recorder.wait() == 1
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_daemon_is_recorded_until_it_ends_or_ctrl_c(recorded, output, interrupted):
    with started(TRACEREADER, "record", "-o", output, recorded, "daemon") as recorder:
        assert "lives on" in recorder.stderr.readline()
        if interrupted:
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait() == 0
        assert recorder.communicate("\n")[0] == "ready\ndone\n"
        assert recorder.returncode == 0
    figures = stats(output)
    ends = sorted(each["end"] for each in figures["processes"])
    assert ends == ["exit", "running" if interrupted else "exit"]
    assert (figures["allocations"] > 1000000) != interrupted


def test_a_killed_recorder_leaves_a_readable_file_and_a_running_program(recorded, output):
    with started(TRACEREADER, "record", "-o", output, recorded, "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_until(lambda: str(LARGE) in tracereader("dump", "--json", output, status=None).stdout)
        recorder.kill()
        assert recorder.communicate("\n")[0] == "done\n"
    result = tracereader("stats", "--json", output)
    assert "cut short" in result.stderr
    assert not json.loads(result.stdout)["complete"]
    assert "breaks off" in tracereader("stats", output).stdout
    assert count_of_size(output, SMALL) == 1000


def test_a_stopped_recorder_costs_only_counted_events(recorded, output):
    with started(TRACEREADER, "record", "--size=256K", "-o", output, recorded, "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        assert "The ledger is complete" in recorder.communicate()[1]
        assert recorder.returncode == 0
    figures = stats(output)
    assert figures["lost_events"] > 0
    assert (figures["complete"], figures["frees"]) == (False, 1001000)


def test_a_child_that_is_killed_ahead_of_the_recorder_loses_nothing(program):
    figures = stats("--", program("reading/killed_ahead.c"))
    assert (figures["complete"], figures["allocations"]) == (True, 401000)


def test_a_full_disk_does_not_harm_the_program(recorded):
    result = tracereader("record", "-o", "/dev/full", recorded, "wait", input="\n", status=2)
    assert result.stdout == "ready\ndone\n"
    assert "No space left" in result.stderr
    assert "are missing" in result.stderr


def test_a_file_at_its_size_limit_has_what_the_recorder_says(recorded, output):
    with started(TRACEREADER, "record", "-o", output, recorded, "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        wait_until(lambda: str(LARGE) in tracereader("dump", "--json", output, status=None).stdout)
        limit = output.stat().st_size + 100
        resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (limit, limit))
        stdout, stderr = recorder.communicate("\n")
    assert (stdout, recorder.returncode) == ("done\n", 2)
    assert f"it has the first {stats(output)['events']:,} events" in stderr


def test_a_static_program_is_reported_as_untraced(program, output):
    result = tracereader("record", "-o", output, program("recorded.c", "-static"))
    assert "static" in result.stderr
    assert not stats(output)["complete"]
    assert "static" in tracereader("stats", output).stdout


def test_looking_at_a_static_program_crashes_no_loader(program, output, tmp_path):
    require("strace")
    log = tmp_path / "signals"
    command = [TRACEREADER, "record", "-o", output, program("recorded.c", "-static")]
    run("strace", "-f", "-e", "trace=none", "-o", log, *command)
    assert "exited with 0" in log.read_text()
    assert "killed by" not in log.read_text()


def test_libpath_is_the_library_beside_the_reader():
    assert os.path.samefile(tracereader("--libpath").stdout.strip(), LIBTRACE)


@pytest.mark.parametrize("name", ["moved", "with space", "with:colon"])
def test_a_moved_installation_uses_its_own_library(recorded, tmp_path, output, name):
    prefix = tmp_path / name
    for folder, file in (("bin", TRACEREADER), ("lib", LIBTRACE)):
        (prefix / folder).mkdir(parents=True)
        shutil.copy(file, prefix / folder)
    reader, env = prefix / "bin/tracereader", {"TMPDIR": tmp_path}
    found = run(reader, "--libpath", env=env).stdout.strip()
    assert os.path.samefile(found, prefix / "lib/libtrace.so")
    assert run(reader, "record", "-qo", output, recorded, env=env).stderr == ""
    assert count_of_size(output, SMALL) == 1000


def test_a_file_that_is_being_recorded_is_left_alone(program, tmp_path):
    output, other = tmp_path / "out.trace", tmp_path / "other.trace"
    tracereader("record", "-o", other, "true")
    with started(TRACEREADER, "record", "-o", output, program("recorded.c"), "wait") as first:
        assert first.stdout.readline() == "ready\n"
        for command in (("record", "true"), ("save", other), ("export", "--format=pprof", other)):
            second = tracereader(command[0], "-o", output, *command[1:], status=2)
            assert "another command is writing it" in second.stderr
        first.communicate("\n")
    totals = stats(f"--min-size={SMALL}", f"--max-size={SMALL}", output)
    assert (totals["complete"], totals["allocations"]) == (True, 1001000)


@pytest.mark.parametrize("existing", [[], ["named", "saved", "excerpt"]])
def test_a_trace_is_for_its_owner_alone(tmp_path, existing):
    for name in existing:
        (tmp_path / f"{name}.trace").touch()
        (tmp_path / f"{name}.trace").chmod(0o644)
    for command in (
        ("record", "true"),
        ("record", "-o", "named.trace", "true"),
        ("save", "-o", "saved.trace", "true.trace"),
        ("save", "-o", "excerpt.trace", "--min-size=8", "true.trace"),
    ):
        tracereader(*command, cwd=tmp_path, umask=0o022)
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("*.trace")] == [0o600] * 4
