"""`record -p`: a window on a running process."""

import contextlib
import signal

import pytest
from recording_support import started, wait_until
from service_support import CHILD_CHURN, CHURNED, control, mode_of, service
from support import TRACEREADER, dump, stats, tracereader


@pytest.fixture
def output(tmp_path):
    return tmp_path / "window.trace"


@contextlib.contextmanager
def window(pid, output, *arguments, mode="full", end=signal.SIGINT, status=0):
    """Open, with events flowing, when the block starts; ended by a signal after it."""
    with started(TRACEREADER, "record", "-p", pid, "-o", output, *arguments) as recorder:
        wait_until(lambda: mode_of(pid) == mode)
        wait_until(lambda: '"pid"' in tracereader("dump", "--json", output, status=None).stdout)
        yield recorder
        recorder.send_signal(end)
        errors = recorder.communicate()[1]
        assert recorder.returncode == status, errors


def whole(trace, *filters):
    totals = stats(*filters, trace)
    assert (totals["complete"], totals["lost_events"], totals["unmatched_frees"]) == (True, 0, 0)
    assert not totals["sampled"]
    return totals


@pytest.mark.parametrize("before", ["full", "sampled", "counters", "paused"])
def test_it_holds_exactly_what_happened_within_it(program, output, before):
    with service(program, mode=before, size="32K", sample="8K") as running:
        running.tell("hold 100")
        running.tell("churn 100000")
        with window(running.pid, output):
            running.tell("drop")
            running.tell("churn 50000")
            running.tell("keep 4321")
        assert mode_of(running.pid) == before
        running.finish()
    assert whole(output)["inherited_frees"] == 1000
    totals = whole(output, "--min-size=4097")
    assert (totals["allocations"], totals["live_bytes"]) == (50001, 4321)
    assert totals["processes"][0]["joined"]
    assert "began while the program ran" in tracereader("stats", output).stdout
    events = dump("--stacks", "--min-size=4321", "--max-size=4321", output)
    (kept,) = (event for event in events if event["event"] == "alloc")
    assert kept["stack"][0]["function"] == "obey"


@pytest.mark.parametrize(("before", "threads"), [("sampled", 4), ("full", 4), ("full", 24)])
def test_busy_threads_in_a_tiny_ring_lose_nothing(program, output, before, threads):
    with service(program, threads, mode=before, size="32K", sample="8K") as running:
        for mode in ("full", "events"):
            # Not for a set time, in which a busy machine might not run the program at all.
            output.unlink(missing_ok=True)
            with window(running.pid, output, "--mode", mode, mode=mode):
                running.tell("churn 5000")
            assert whole(output, "--min-size=4097")["allocations"] == 5000
            totals = whole(output)
            # No more are live than the program has slots and hands.
            assert totals["live_blocks"] <= 256 + threads
            assert mode_of(running.pid) == before
        running.finish()


@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_put_the_mode_back(program, output, end):
    fatal = end == signal.SIGUSR1
    with service(program, mode="sampled") as running:
        with window(running.pid, output, end=end, status=-end if fatal else 0):
            pass
        assert mode_of(running.pid) == "sampled"
    assert stats(output)["complete"] != fatal


def test_a_killed_recorder_leaves_no_mode_raised(program, output):
    with service(program, mode="counters") as running:
        with window(running.pid, output, end=signal.SIGKILL, status=-signal.SIGKILL):
            child = running.tell("fork")
        wait_until(lambda: mode_of(running.pid) == mode_of(child) == "counters")
        # Looking has changed nothing, so it is the program that stops recording.
        running.tell("churn 1000")
        events = dump("-p", running.pid, "--process", running.pid)
        assert [event["event"] for event in events if event["event"] != "rss"][-1] != "free"
        assert [event["mode"] for event in events if event["event"] == "mode"][-1] == "counters"
        tracereader("record", "-p", child, "--duration=10ms", "-o", output)
        assert mode_of(child) == "counters"


def test_a_recorder_that_was_only_stopped_raises_the_mode_again(program, output):
    with service(program, mode="sampled") as running:
        with window(running.pid, output) as recorder:
            recorder.send_signal(signal.SIGSTOP)
            wait_until(lambda: mode_of(running.pid) == "sampled")
            running.tell("churn 1000")
            recorder.send_signal(signal.SIGCONT)
            wait_until(lambda: mode_of(running.pid) == "full")
        assert mode_of(running.pid) == "sampled"
    assert stats(output)["sampled"]


def test_a_failed_write_puts_the_mode_back(program):
    with service(program, threads=1, mode="sampled") as running:
        result = tracereader("record", "-p", running.pid, "-o", "/dev/full", status=2)
        assert "No space left" in result.stderr
        assert mode_of(running.pid) == "sampled"


def test_children_are_recorded_and_put_back(program, output):
    with service(program, mode="counters", size="32K") as running:
        earlier = running.tell("fork")
        control(earlier, "paused")
        with window(running.pid, output):
            within = running.tell("fork")
            assert (mode_of(earlier), mode_of(within)) == ("full", "full")
        modes = [mode_of(pid) for pid in (running.pid, earlier, within)]
    assert modes == ["counters", "paused", "counters"]
    processes = whole(output, f"--min-size={CHURNED}")["processes"]
    counts = {process["pid"]: process["allocations"] for process in processes}
    assert counts == {running.pid: 0, earlier: 0, within: CHILD_CHURN}


def test_a_program_started_within_it_is_raised_and_put_back(program, output):
    with service(program, mode="counters") as running:
        with window(running.pid, output):
            spawned = running.tell("spawn")
            wait_until(lambda: mode_of(spawned) == "full")
        assert mode_of(spawned) == "counters"
    totals = stats(output)
    assert totals["complete"]
    assert totals["allocations"] >= CHILD_CHURN


def test_a_change_by_somebody_else_stands(program, output):
    with service(program, mode="sampled") as running:
        with window(running.pid, output):
            control(running.pid, "counters")
            child = running.tell("fork")
        assert (mode_of(running.pid), mode_of(child)) == ("counters", "counters")


def test_it_ends_with_the_process_and_admits_no_second_recorder(program, output, tmp_path):
    with service(program, mode="sampled") as running, window(running.pid, output) as recorder:
        second = tracereader("record", "-p", running.pid, "-o", tmp_path / "second", status=2)
        assert "already being recorded" in second.stderr
        assert not (tmp_path / "second").exists()
        assert "not traced" in tracereader("control", "-p", recorder.pid, status=2).stderr
        running.finish()
        recorder.wait()
    assert [process["end"] for process in whole(output)["processes"]] == ["exit"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--duration=1s", "--", "true"], "--duration needs -p"),
        (["-p", 1, "--mode=sampled"], "full, heap or events"),
        (["-p", 1, "--depth=3", "--mode=full"], "--depth only applies"),
        (["-p", 1, "--duration=0"], "above zero"),
    ],
)
def test_what_has_no_meaning_is_refused(output, arguments, message):
    assert message in tracereader("record", "-o", output, *arguments, status=2).stderr
    assert not output.exists()
