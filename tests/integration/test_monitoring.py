"""/metrics and /debug/pprof/ beside a server whose workers come and go."""

import json
import re
import subprocess
import time

import pytest
from dashboard_support import handle_requests, running, serving, wait_for
from export_support import exposition, values_of
from support import LIBTRACE, TIMEOUT_SECONDS, require, run, tracereader

# Those of programs/dashboard/unseen_additions.c.
COUNTERS = ["requests", "lowered", "set first", "set later"]
ADDED_TOTALS = [[40_007], [], [], []]


@pytest.fixture
def recycler(program):
    return program("dashboard/recycler.c")


def recycle(process, workers):
    process.stdin.write(f"{workers}\n")
    assert process.stdout.readline() == "done\n"


def scrape(server):
    return exposition(server.get("/metrics").body.decode())


def count_series(samples):
    """But for RSS, which may not have been measured yet."""
    return sum("rss" not in name for name, _, _ in samples)


def pprof(server, profile, *options):
    require("go")
    url = server.url.replace("/?", f"/debug/pprof/{profile}?")
    return ["go", "tool", "pprof", "-symbolize=none", "-unit=B", "-nodefraction=0", *options, url]


def headline(snapshot, name):
    return next(metric["headline"] for metric in snapshot["metrics"] if metric["name"] == name)


def flat(top, function):
    found = re.search(rf"^ *(-?\d+)B? .* {function}$", top, re.MULTILINE)
    return int(found[1]) if found else 0


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_series_follow_what_runs_and_totals_outlive_the_workers(recycler, tmp_path, mode):
    with serving("--mode", mode, "--", recycler, "a-password") as server:
        recycle(server.process, 0)
        own = 2  # the buffers of stdin and stdout
        # A ledger is looked at only now and then.
        first = wait_for(
            lambda: scrape(server), lambda got: values_of(got, "allocations_total") == [own]
        )
        workers = 0
        # Only what ended two seconds ago is merged, and a last round takes the ids that this frees.
        for count, pause in (300, 2.1), (150, 0), (50, 0):
            recycle(server.process, count)
            workers += count
            # It takes the reader a moment to notice that the last was killed.
            killed = [workers // 5]
            samples = wait_for(
                lambda: scrape(server),
                lambda got, killed=killed: values_of(got, "killed_processes_total") == killed,
            )
            assert count_series(samples) == count_series(first) + 1
            assert values_of(samples, "running") == [1]
            assert values_of(samples, "process_allocations_total") == [own]
            assert values_of(samples, "allocations_total") == [own + 3 * workers]
            assert values_of(samples, "allocation_size_bytes_bucket", le="64")[0] >= 2 * workers
            assert values_of(samples, "processes_total") == [1 + workers]
            assert values_of(samples, "threads_total") == [1 + workers]
            assert values_of(samples, "user_added_total", name="requests") == [5 + 2 * workers]
            assert values_of(samples, "user_value", name='workers "so far"') == [workers]
            time.sleep(pause)

        def ask(profile, *options):
            return run(*pprof(server, profile, *options), env={"PPROF_TMPDIR": tmp_path}).stdout

        assert flat(ask("allocs", "-top"), "work") == 1100 * workers
        assert flat(ask("heap", "-top"), "work") == 0
        assert 100 < len(set(re.findall(r"pid:\[(\d+)", ask("allocs", "-raw")))) < workers - 50

        page = server.snapshot()
        assert "a-password" not in json.dumps(page)
        assert page["status"]["processes"] == 1 + workers
        assert page["status"]["left"]["bytes"]["value"] == 1000 * workers
        (summed,) = (row for row in page["processes"] if row["summed"])
        assert summed["allocations"]["value"] == 3 * summed["summed"]
        assert summed["peak"]["value"] == 1000
        by_thread = sum(sum(row["allocations"][1::2]) for row in page["threads"])
        assert by_thread == (own + 3 * workers if mode == "full" else 0)


def test_one_export_of_a_running_tree_has_no_series_for_ended_workers(recycler):
    with running(recycler, env={"LD_PRELOAD": LIBTRACE}) as process:
        recycle(process, 20)
        text = tracereader("export", "--format=prometheus", "-o-", "-p", process.pid).stdout
    assert {labels.get("pid") for _, labels, _ in exposition(text)} == {str(process.pid), None}


@pytest.mark.parametrize("workers", [3, 120])
def test_the_heap_of_a_folder_of_restarts_is_that_of_the_last_to_die(
    program, trace_folder, tmp_path, workers
):
    def restart():
        run(program("services/recycler.c"), workers, "crash", env={"LD_PRELOAD": LIBTRACE})

    def ask(server, profile):
        return run(*pprof(server, profile, "-top"), env={"PPROF_TMPDIR": tmp_path}).stdout

    restart()
    restart()
    with serving(trace_folder) as server:
        # Enough later processes for the earlier ones to be merged, if there are many.
        for _ in range(2):
            time.sleep(2.1 if workers > 100 else 0)
            run(program("services/recycler.c"), workers, env={"LD_PRELOAD": LIBTRACE})
        wait_for(
            lambda: flat(ask(server, "allocs"), "serve_connection"),
            lambda got: got == 4 * workers << 20,
        )
        held = wait_for(lambda: ask(server, "heap"), lambda got: flat(got, "run_away"))
        page = wait_for(server.snapshot, lambda got: got["status"]["processes"] == 4 * workers + 6)
    assert any(row["summed"] for row in page["processes"]) == (workers > 100)
    assert "at that death: 200 MiB" in headline(page, "leaks")
    assert (flat(held, "run_away"), flat(held, "serve_connection")) == (200 << 20, 0)


def test_seconds_gives_the_change(program, tmp_path):
    with serving("--", program("dashboard/service.c")) as server:
        handle_requests(server.process)
        options = {"env": {"PPROF_TMPDIR": tmp_path}, "stderr": subprocess.DEVNULL}
        with (
            running(*pprof(server, "heap", "-top", "-seconds=2"), **options) as heap,
            running(*pprof(server, "allocs", "-top", "-seconds=2"), **options) as allocs,
        ):
            while heap.poll() is None or allocs.poll() is None:
                handle_requests(server.process)
            held, asked = (each.communicate(timeout=TIMEOUT_SECONDS)[0] for each in (heap, allocs))
    assert "Type: inuse_space" in held and "Type: alloc_space" in asked
    assert "Duration: 2s" in held
    # A round takes 0.3 s at least, and keeps 100,000 bytes.
    assert flat(held, "forget_session") <= 800_000
    assert flat(held, "load_settings") == flat(asked, "load_settings") == 0
    assert 0 <= flat(held, "format_reply") <= 3000
    assert flat(asked, "format_reply") == pytest.approx(3 * flat(asked, "forget_session"), abs=3000)
    assert flat(held, "forget_session") + flat(asked, "forget_session") > 0


def test_bad_parameters_are_explained_through_pprof(recycler, tmp_path):
    with serving("--", recycler) as server:
        path = f"/debug/pprof/allocs?token={server.token}"
        for query in "seconds=0", "seconds=-1", "seconds=1.5", "seconds=3601", "debug=1":
            assert server.get(f"{path}&{query}").status == 400
        for query in "seconds=", "gc=1", "debug=0":
            assert server.get(f"{path}&{query}").status == 200
        command = pprof(server, "heap", "-top", "-seconds=9999")
        assert "1 to 3600" in run(*command, env={"PPROF_TMPDIR": tmp_path}, status=None).stderr


def test_a_program_that_has_ended_shows_its_last_process(recycler):
    with serving("--", recycler) as server:
        recycle(server.process, 3)
        before = values_of(scrape(server), "allocations_total")
        server.process.stdin.close()
        samples = wait_for(lambda: scrape(server), lambda each: values_of(each, "running") == [0])
        assert values_of(samples, "allocations_total") == before


@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_summed_processes_make_no_restart(recycler, trace_folder, earlier_runs):
    """Summed workers are no other run, and a run with summed deaths cannot be told apart."""
    for _ in range(earlier_runs):
        run(recycler, input="4\n", env={"LD_PRELOAD": LIBTRACE})
    trace_folder.mkdir(exist_ok=True)
    with serving(trace_folder) as server:
        with running(recycler, env={"LD_PRELOAD": LIBTRACE}) as process:
            # A fifth are killed, and the first 50 of those are kept apart.
            workers = 400 if earlier_runs else 200
            recycle(process, workers)
            time.sleep(2.1)
            recycle(process, 150)
            process.communicate("")
        everyone = 1 + workers + 150 + 5 * earlier_runs
        page = wait_for(server.snapshot, lambda got: got["status"]["left"]["processes"] == everyone)
    assert any(row["summed"] for row in page["processes"])
    assert f"summed over {everyone} ended processes" in headline(page, "leaks")


def test_a_worker_whose_ring_has_wrapped_counts_whole(program, trace, tmp_path):
    command = program("dashboard/losing_workers.c"), 100_000
    traced = trace(*command, input="2\n", env={"LIBTRACE_SIZE": "32K"})
    assert traced.stats()["lost_events"] > 100_000
    tracereader("save", "-o", tmp_path / "saved.trace", traced.folder)
    for source in traced.folder, tmp_path / "saved.trace":
        samples = exposition(tracereader("export", "--format=prometheus", "-o-", source).stdout)
        assert values_of(samples, "user_added_total", name="requests") == [5 + 2 * 100_000]


def added_totals(source):
    samples = exposition(tracereader("export", "--format=prometheus", "-o-", source).stdout)
    return [values_of(samples, "user_added_total", name=name) for name in COUNTERS]


@pytest.mark.parametrize("way", ["lost", "paused"])
def test_additions_count_though_none_of_their_events_is_left(program, trace, tmp_path, way):
    command = program("dashboard/unseen_additions.c", "-pthread"), way
    traced = trace(*command, input="", env={"LIBTRACE_SIZE": "32K"})
    assert not [event for event in traced.dump() if event["event"].startswith("counter")]
    tracereader("save", "-o", tmp_path / "saved.trace", traced.folder)
    for source in traced.folder, tmp_path / "saved.trace":
        assert added_totals(source) == ADDED_TOTALS


def user_values(source):
    samples = exposition(tracereader("export", "--format=prometheus", "-o-", source).stdout)
    return [
        sorted(values_of(samples, "user_value", name=name)) for name in ("state", "queue", "later")
    ]


@pytest.mark.parametrize(
    ("way", "values"), [("lost", [[2, 7], [8], [3]]), ("paused", [[7], [], [3]])]
)
def test_a_setting_whose_event_is_gone_leaves_no_stale_value(program, trace, tmp_path, way, values):
    command = program("dashboard/unseen_settings.c", "-pthread"), way
    traced = trace(*command, env={"LIBTRACE_SIZE": "64K"})
    seen = [e["value"] for e in traced.dump() if e["event"] == "counter" and e["name"] == "state"]
    assert 2 not in seen
    tracereader("save", "-o", tmp_path / "saved.trace", traced.folder)
    for source in traced.folder, tmp_path / "saved.trace":
        assert user_values(source) == values


def test_additions_from_before_the_reader_came_count(program):
    command = program("dashboard/unseen_additions.c", "-pthread"), "lost"
    with running(*command, env={"LD_PRELOAD": LIBTRACE, "LIBTRACE_SIZE": "32K"}) as process:
        assert process.stdout.readline() == "ready\n"
        assert added_totals(f"-p{process.pid}") == ADDED_TOTALS
        with serving("-p", process.pid) as server:
            wait_for(
                lambda: scrape(server),
                lambda got: values_of(got, "user_added_total", name="requests") == ADDED_TOTALS[0],
            )
        process.communicate("")


def test_summed_workers_keep_their_leaks_beside_those_without_a_scan(program):
    with serving("--", program("dashboard/losing_workers.c"), 0) as server:
        recycle(server.process, 300)
        time.sleep(2.1)
        recycle(server.process, 150)
        page = wait_for(server.snapshot, lambda got: got["status"]["left"]["processes"] == 450)
    assert any(row["summed"] for row in page["processes"])
    (metric,) = (each for each in page["metrics"] if each["name"] == "unreachable")
    assert "in 225 blocks" in metric["headline"]
    assert "226 of 451 processes had no scan" in metric["note"]
