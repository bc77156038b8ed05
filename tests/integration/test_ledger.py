"""The ledger answers where single events are missing: after wraps, and in heap mode."""

import collections
import json
import os
import random
import re
import signal
from pathlib import Path

import pytest
from answers import report
from ledger_support import HEAP, WRAPPED, bytes_by_function, either_way
from recording_support import started, wait_until
from ring_support import pick
from service_support import control
from support import LIBTRACE, TRACEREADER, dump, require, require_linkable, run, stats, tracereader

MIB = 1 << 20
PAGE = 4096
CACHE = 1024 * PAGE
SEEDS = range(int(os.environ.get("LIBTRACE_TEST_SEEDS", 3)))
FIGURES = ("allocations", "frees", "bytes_allocated", "live_blocks", "live_bytes", "sizes")


@pytest.fixture(scope="module")
def long_run(program):
    return program("long_run.c")


def by_stack(metric, *source, certainty="exact"):
    answer = report(metric, *source)
    assert answer["certainty"] == certainty, answer["note"]
    sites = collections.Counter()
    for site in answer["sites"]:
        stack = tuple((frame["function"], frame["line"]) for frame in site["stack"])
        sites.update({(stack, "bytes"): site["bytes"], (stack, "blocks"): site["blocks"]})
    return sites


def go_on(process):
    """Lets a program that waits go on. If it then waits again, that has happened on return."""
    process.stdin.write("\n")
    process.stdin.flush()
    process.stdout.readline()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_ledger_equals_the_replay(long_run, trace, tmp_path, seed):
    chance = random.Random(seed)
    verbs = [word for _ in range(4) for word in ("wait", f"random={chance.randrange(10**6)}")]
    replay = trace(long_run, *verbs).folder
    assert not stats(replay)["ledger"]

    rings = tmp_path / "rings"
    settings = chance.choice([WRAPPED, HEAP]) | {"LD_PRELOAD": LIBTRACE}
    with started(long_run, *verbs, env=settings) as process:
        process.stdout.readline()
        for _ in range(4):
            control(process.pid, chance.choice(["heap", "full"]))
            go_on(process)
        assert process.wait() == 0
    tracereader("save", "-o", tmp_path / "saved.trace", rings)

    filters = [[], [f"--min-size={chance.randrange(5000)}"], ["--function=change_at_depth"]]
    for source, chosen in zip([rings, tmp_path / "saved.trace", rings], filters, strict=True):
        assert stats(source)["ledger"]
        assert pick(stats(*chosen, source), *FIGURES) == pick(stats(*chosen, replay), *FIGURES)
        for metric in "leaks", "allocations":
            assert by_stack(metric, *chosen, source) == by_stack(metric, *chosen, replay)
    assert stats(rings)["peak_bytes"] == stats(replay)["peak_bytes"]
    assert by_stack("peak", rings) == by_stack("peak", replay)


@either_way
@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_service_s_peak_leak_and_growth_outlast_its_events(long_run, trace, settings, end):
    status = -signal.SIGKILL if end == "kill" else 0
    rings = trace(long_run, "spike", "serve=100", end, env=settings, status=status).folder
    figures = stats(rings)
    assert pick(figures, "peak_bytes", "live_bytes") == (200 * MIB, CACHE + 1000 * PAGE)
    assert figures["complete"] == (settings == HEAP)
    assert bytes_by_function("peak", rings) == {"spike": 200 * MIB}
    assert bytes_by_function("leaks", rings) == {"put_in_cache": CACHE, "leak": 1000 * PAGE}
    assert bytes_by_function("peak", "--function=spike", rings) == {"spike": 200 * MIB}
    assert list(bytes_by_function("growth", rings)) == ["leak"]

    timeline = report("growth", rings)["timeline"]
    assert max(point["heap_bytes"] for point in timeline) == 200 * MIB
    middle = timeline[len(timeline) * 2 // 3]["heap_bytes"]
    assert CACHE < middle < CACHE + 1000 * PAGE


@either_way
def test_check_and_diff_judge_by_the_ledger(long_run, trace, settings):
    less, more = (trace(long_run, f"serve={n}", env=settings).folder for n in (10, 30))
    held = CACHE + 100 * PAGE
    tracereader("check", f"--max-leaked={held}", f"--max-peak={held + 64}", less)
    tracereader("check", f"--max-leaked={held - 1}", less, status=1)
    tracereader("check", f"--max-peak={held + 63}", less, status=1)
    changes = tracereader("diff", "--by=leaks", less, more).stdout
    assert re.search(r"\+800 KiB.*\s+leak\b", changes) and "put_in_cache" not in changes


def test_what_needs_single_calls_says_which_period_it_covers(long_run, trace):
    rings = trace(long_run, "serve=20", env=WRAPPED).folder
    for metric in "lifetime", "temporary":
        answer = report(metric, rings)
        assert answer["certainty"] == "at_least" and 0 < answer["blocks"] < 20 * 3034
        assert re.search(r"covers only the time from \d.* to \d", answer["note"])
    assert stats("--thread=long_run", rings)["live_bytes"] is None

    rings = trace(long_run, "serve=2", env=HEAP).folder
    for metric in "lifetime", "temporary", "pinned":
        assert report(metric, rings)["certainty"] == "unknown"
    assert stats("--from=1ms", rings)["allocations"] is None


def test_heap_mode_s_files_do_not_grow_with_the_calls(long_run, trace, tmp_path):
    (ring,) = trace(long_run, "serve=100", env=HEAP).folder.iterdir()
    assert ring.stat().st_blocks * 512 < MIB
    file = tmp_path / "heap.trace"
    tracereader("record", "-q", "--mode=heap", "-o", file, "--", long_run, "spike", "serve=100")
    assert file.stat().st_size < 32 << 10
    assert pick(stats(file), "peak_bytes", "live_bytes") == (200 * MIB, CACHE + 1000 * PAGE)
    assert report("allocations", file)["blocks"] == 200 + 100 * 3034


@either_way
def test_a_running_process_is_answered_for(long_run, settings):
    verbs = "spike", "serve=10", "wait"
    with started(long_run, *verbs, env=settings | {"LD_PRELOAD": LIBTRACE}) as process:
        process.stdout.readline()
        figures = stats("-p", process.pid)
        assert pick(figures, "peak_bytes", "live_bytes") == (200 * MIB, CACHE + 100 * PAGE)
        (listed,) = json.loads(tracereader("ls", "--json").stdout)["traces"]
        assert listed["processes"][0]["heap_bytes"] == CACHE + 100 * PAGE


def test_a_copy_is_of_one_moment(long_run):
    """Between two calls the cache lacks one block at most, and the churn holds one at most."""
    verbs = "serve=1", "wait", "serve=100000"
    with started(long_run, *verbs, env=HEAP | {"LD_PRELOAD": LIBTRACE}) as process:
        process.stdout.readline()
        process.stdin.close()
        for _ in range(5):
            held = bytes_by_function("leaks", "-p", process.pid)
            assert (CACHE - held["put_in_cache"], held["churn"]) in {(0, 0), (PAGE, 0), (0, 64)}


@pytest.mark.parametrize("change", ["lapped", "heap"])
def test_a_follower_goes_over_to_the_ledger(long_run, trace, tmp_path, change):
    verbs = "serve=1", "wait", "spike", "serve=30"
    truth = trace(long_run, *verbs).folder
    settings = {"LD_PRELOAD": LIBTRACE, "LIBTRACE_SIZE": "256K"}
    output = tmp_path / "ticks"
    with started(long_run, *verbs, env=settings) as process, output.open("w") as ticks:
        process.stdout.readline()
        command = "stats", "--json", "--interval=20ms", "-p", process.pid
        with started(TRACEREADER, *command, stdout=ticks) as reader:
            wait_until(lambda: output.read_text().count("\n"))
            if change == "heap":
                control(process.pid, "heap")
            else:
                reader.send_signal(signal.SIGSTOP)
            process.communicate()
            reader.send_signal(signal.SIGCONT)
            assert reader.wait() == 0
    first, *_, last = map(json.loads, output.read_text().splitlines())
    assert (first["ledger"], last["ledger"]) == (False, True)
    wanted = "allocations", "frees", "bytes_allocated", "peak_bytes", "live_bytes"
    assert pick(last, *wanted) == pick(stats(truth), *wanted)


def test_the_time_before_heap_mode_is_replayed(long_run, trace_folder):
    with started(long_run, "serve=2", "wait", "spike", env={"LD_PRELOAD": LIBTRACE}) as process:
        process.stdout.readline()
        control(process.pid, "heap")
        process.communicate()
    whole = stats(trace_folder)
    assert pick(whole, "ledger", "allocations") == (True, 2 * 3034 + 200)
    early = f"--to={dump(trace_folder)[1000]['time_ns'] - whole['start_time_ns']}ns"
    assert stats(early, trace_folder)["live_bytes"] > 900 * PAGE


@pytest.mark.parametrize(
    "before", [["serve=1"], ["spike", "fill=1"]], ids=["level", "after a peak"]
)
def test_blocks_that_the_ledger_takes_over_are_not_freed(long_run, trace, trace_folder, before):
    folder = {"LIBTRACE_DIR": trace_folder / "switched"}
    with started(long_run, *before, "wait", env={"LD_PRELOAD": LIBTRACE} | folder) as process:
        process.stdout.readline()
        control(process.pid, "heap", env=folder)
        process.communicate()
    switched = stats(folder["LIBTRACE_DIR"])
    truth = trace(long_run, *before, "wait", input="\n").stats()
    assert switched["ledger"] and pick(switched, *FIGURES) == pick(truth, *FIGURES)


def test_a_window_in_heap_mode_has_its_calls_and_the_whole_heap(long_run, tmp_path):
    file = tmp_path / "window.trace"
    verbs = "serve=5", "wait", "serve=3"
    with started(long_run, *verbs, env={"LD_PRELOAD": LIBTRACE}) as process:
        process.stdout.readline()
        with started(TRACEREADER, "record", "--mode=heap", "-o", file, "-p", process.pid) as reader:
            wait_until(lambda: file.exists() and file.stat().st_size > 100)
            process.communicate()
            assert reader.wait() == 0
    assert pick(stats(file), "allocations", "live_bytes") == (3 * 3034, CACHE + 80 * PAGE)


def test_samples_keep_their_peak_and_history_through_wraps(long_run, trace):
    settings = {"LIBTRACE_MODE": "sampled", "LIBTRACE_SAMPLE": "8K", "LIBTRACE_SIZE": "32K"}
    rings = trace(long_run, "spike", "serve=100", env=settings).folder
    figures = stats(rings)
    assert figures["lost_events"] > 0 and figures["allocations"] == 200 + 100 * 3034
    assert abs(figures["peak_bytes"] - 200 * MIB) <= figures["errors"]["peak_bytes"] < 10 * MIB
    assert list(bytes_by_function("peak", rings)) == ["spike"]
    assert bytes_by_function("growth", rings).most_common(1)[0][0] == "leak"


def test_a_pause_leaves_a_lower_bound(long_run, trace_folder):
    verbs = "serve=2", "wait", "serve=2", "wait", "serve=3"
    with started(long_run, *verbs, env=HEAP | {"LD_PRELOAD": LIBTRACE}) as process:
        process.stdout.readline()
        for mode in "paused", "heap":
            control(process.pid, mode)
            go_on(process)
    assert pick(stats(trace_folder), "peak_bytes", "live_bytes") == (None, None)
    assert report("leaks", trace_folder)["certainty"] == "at_least"
    assert bytes_by_function("leaks", trace_folder) == {"put_in_cache": CACHE, "leak": 30 * PAGE}


@pytest.mark.parametrize("allocator", [None, "jemalloc", "mimalloc", "tcmalloc_minimal"])
def test_threads_free_each_other_s_blocks(program, trace, allocator):
    flags = (
        ["-Wl,--no-as-needed", f"-l:lib{allocator}.so{'.4' * ('tc' in allocator)}"]
        if allocator
        else []
    )
    require_linkable(*flags)
    rings = trace(program("long_run.c", *flags), "threads=4", "fill=8", env=HEAP).folder
    own = "--function=swap_blocks"
    assert pick(stats(own, rings), "allocations", "live_bytes") == (400004, 4000)
    figures = stats(rings)
    assert figures["unmatched_frees"] == 0
    assert 0 <= figures["live_bytes"] - figures["peak_bytes"] <= figures["errors"]["peak_bytes"]
    assert figures["errors"]["peak_bytes"] <= 5 * (64 << 10)


def test_ten_thousand_threads(long_run, trace):
    rings = trace(long_run, "crowd=10000", env=HEAP).folder
    assert pick(stats("--function=hold_block", rings), "allocations", "live_bytes") == (10000, 0)
    assert bytes_by_function("peak", rings)["hold_block"] >= 100 * 9000


@either_way
def test_signal_handlers_that_interrupt_the_ledger(long_run, trace, settings):
    rings = trace(long_run, "signals", env=settings).folder
    assert bytes_by_function("leaks", rings) == {"keep_in_handler": 200 * 300}
    assert stats(rings)["peak_bytes"] in (200 * 300, 200 * 300 + 64)


def test_a_forked_child_has_a_ledger_of_its_own(program, trace):
    story = "work 1\nfork 2\nwork 3\n"
    replay, ledger = (trace(program("random_heap.c"), input=story, env=env) for env in ({}, HEAP))
    wanted = (*FIGURES, "origin", "inherited_frees", "unmatched_frees")
    assert sorted(repr(pick(each, *wanted)) for each in ledger.stats()["processes"]) == sorted(
        repr(pick(each, *wanted)) for each in replay.stats()["processes"]
    )


def test_endless_sizes_share_rows_and_stay_exact(long_run, trace):
    run = trace(long_run, "sizes", env=HEAP)
    kept = range(999, 100000, 1000)
    assert pick(run.stats(), "live_bytes", "bytes_allocated") == (sum(kept), sum(range(100001)))
    assert run.stats("--min-size=81920")["live_bytes"] == sum(s for s in kept if s >= 81920)
    answer = report("leaks", "--min-size=90000", run.folder)
    assert answer["certainty"] == "at_least"
    assert answer["bytes"] <= sum(size for size in kept if size >= 90000)


@pytest.mark.parametrize("limit", ["as", "data"])
def test_a_ledger_without_memory_leaves_the_program_running(long_run, trace, limit):
    require("prlimit")
    run = trace("prlimit", f"--{limit}={400 * MIB}", long_run, "fill=340", env=HEAP)
    assert pick(run.stats(), "complete", "live_bytes", "peak_bytes") == (False, None, None)
    assert "The ledger lacks some blocks" in " ".join(run.stats()["notes"])
    answer = report("leaks", run.folder)
    assert answer["certainty"] == "at_least" and 0 < answer["bytes"] < 340 * MIB
    tracereader("check", "--max-peak=1G", run.folder, status=1)


@either_way
def test_heaptrack_reads_the_ledger_s_figures(long_run, trace, tmp_path, settings):
    require("heaptrack_print")
    rings = trace(long_run, "spike", "serve=10", env=settings).folder
    tracereader("export", "-o", tmp_path / "run.heaptrack", rings)
    printed = run("heaptrack_print", tmp_path / "run.heaptrack").stdout
    assert f"calls to allocation functions: {200 + 10 * 3034} " in printed
    assert f"peak heap memory consumption: {200 * MIB / 1e6:.2f}M" in printed
    assert f"total memory leaked: {(CACHE + 100 * PAGE) / 1e6:.2f}M" in printed


def test_no_flipped_bit_of_a_ledger_passes_for_exact(long_run, trace, tmp_path):
    (ring,) = trace(long_run, "random=1", env=HEAP).folder.iterdir()
    whole = ring.read_bytes()[: 2 * MIB]
    wanted = "allocations", "live_bytes", "peak_bytes"
    truth = pick(stats(ring), *wanted)
    chance = random.Random(1)
    places = [at for at, byte in enumerate(whole) if byte and at >= PAGE]
    with ring.open("r+b", buffering=0) as file:
        for at in chance.sample(places, 40):
            os.pwrite(file.fileno(), bytes([whole[at] ^ 1 << chance.randrange(8)]), at)
            figures = json.loads(tracereader("stats", "--json", ring, status=None).stdout)
            assert not figures["complete"] or pick(figures, *wanted) == truth, at
            os.pwrite(file.fileno(), whole[at : at + 1], at)


@pytest.mark.parametrize(("action", "status"), [("", 0), ("crash", -signal.SIGSEGV)])
def test_no_flipped_bit_of_a_ledgers_own_fields_changes_a_figure(program, trace, action, status):
    (ring,) = trace(program("recorded.c"), action, env=HEAP, status=status).folder.iterdir()
    wanted = *FIGURES, "peak_bytes", "unmatched_frees"
    truth = pick(stats(ring), *wanted)
    # The structure starts with the peak, and has the level on its second cache line.
    peak = re.escape(stats(ring)["peak_bytes"].to_bytes(8, "little"))
    with ring.open("r+b", buffering=0) as file:
        start = file.read(2 * MIB)
        ledger = re.search(peak + b".{56}" + peak, start, re.DOTALL).start()
        for field in [0, 8, 16, *range(64, 112, 8), 120]:
            word = int.from_bytes(start[ledger + field :][:8], "little")
            for bit in {0, 1, 3, max(word.bit_length(), 2) - 1, 63}:
                os.pwrite(file.fileno(), (word ^ 1 << bit).to_bytes(8, "little"), ledger + field)
                figures = stats(ring)
                assert not figures["complete"] or pick(figures, *wanted) == truth, (field, bit)
            os.pwrite(file.fileno(), word.to_bytes(8, "little"), ledger + field)


@pytest.mark.parametrize("end", ["exit", "kill"])
def test_a_row_that_is_off_by_one_is_damage_also_beside_threads(program, trace, end):
    size, allocations, frees = 7001, 1234, 1000
    subject = program("ring/idle_threads.c", "-pthread")
    status = -signal.SIGKILL if end == "kill" else 0
    traced = trace(subject, size, allocations, frees, end, env=HEAP, status=status)
    (ring,) = traced.folder.iterdir()
    assert pick(stats(f"--min-size={size}", ring), "complete", "live_blocks") == (True, 234)
    # A row has its allocations, two saved words, and its frees.
    counts = [re.escape(count.to_bytes(4, "little")) for count in (allocations, frees)]
    with ring.open("r+b", buffering=0) as file:
        start = file.read(2 * MIB)
        row = re.search(b".{20}".join(counts), start, re.DOTALL).start()
        for at in row, row + 24:
            os.pwrite(file.fileno(), bytes([start[at] ^ 1]), at)
            assert not stats(ring)["complete"]
            os.pwrite(file.fileno(), start[at : at + 1], at)


def test_a_kill_amid_calls_is_no_damage(program, trace, tmp_path):
    subject = program("ring/idle_threads.c", "-pthread")
    folder = tmp_path / "busy"
    for mode in ["heap", "full"] * 15:
        settings = {"LIBTRACE_MODE": mode, "LIBTRACE_SIZE": "64K", "LIBTRACE_DIR": folder}
        trace(subject, 7001, 1, 0, "busy", env=settings, status=-signal.SIGKILL)
    for ring in folder.iterdir():
        assert "damaged" not in " ".join(stats(ring)["notes"])


def test_a_ring_in_memory_is_small(long_run, trace):
    folder = Path(f"/dev/shm/libtrace-test-{os.getpid()}")
    try:
        trace(long_run, env={"LIBTRACE_DIR": folder})
        (ring,) = folder.iterdir()
        with ring.open("rb") as file:
            block_capacity = int.from_bytes(file.read(20)[16:], "little")
        assert 32 * MIB <= block_capacity * PAGE <= 60 * MIB
    finally:
        run("rm", "-rf", folder)


def test_redis_agrees_after_many_wraps_and_a_kill(trace_folder, tmp_path):
    require("redis-server", "redis-cli", "redis-benchmark")
    socket = tmp_path / "socket"
    command = "redis-server", "--port", "0", "--unixsocket", socket, "--save", ""
    # From version 8 on, Redis calls jemalloc's own functions.
    preload = {"LD_PRELOAD": f"{LIBTRACE}:{LIBTRACE.with_name('libtrace-jemalloc.so')}"}
    with started(*command, env=WRAPPED | preload, cwd=tmp_path) as server:
        wait_until(socket.exists)
        for keys, requests in (10**9, 20000), (5000, 30000):
            run("redis-cli", "-s", socket, "flushall")
            load = "-t", "set", "-d", 1000, "-P", 16, "-c", 2, "-r", keys, "-n", requests
            run("redis-benchmark", "-s", socket, "-q", *load)
        own = dict(re.findall(r"(\w+):(\d+)\s", run("redis-cli", "-s", socket, "info").stdout))
        server.kill()
        server.wait()
    figures = stats(trace_folder)
    assert figures["lost_events"] > 10 * figures["events"]
    # Redis counts what jemalloc has rounded each size up to.
    for ours, theirs in ("live_bytes", "used_memory"), ("peak_bytes", "used_memory_peak"):
        assert figures[ours] == pytest.approx(int(own[theirs]), rel=0.1)
    for metric in "leaks", "peak":
        stack = report(metric, trace_folder)["sites"][0]["stack"]
        assert "processMultibulkBuffer" in [frame["function"] for frame in stack]
