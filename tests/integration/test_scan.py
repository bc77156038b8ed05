"""The scan for unreachable blocks and their holders, on heaps whose answers are known."""

import contextlib
import json
import os
import select
import signal
import sys
from pathlib import Path

import pytest
import support
from recording_support import started, wait_until
from support import BUILD, LIBTRACE, TOP, TRACEREADER, WORKLOADS, run, stats, tracereader

LEAK = BUILD / "examples/leak"
OWNER, TEXT = 24, 5000
# By function: bytes, and those that no other lost block points to.
LOST = {
    "lose_owner": (OWNER, OWNER),
    "lose_last_block": (4008, 4008),
    "lose_family": (200, 200),
    "lose_ring": (120, 40),
    "lose_by_pointing_past": (72, 72),
    "make_text": (TEXT, 0),
    "make_child": (100, 0),
}
STALE_BYTES = 4 * 50 * 1000 + 25 * 8
HELD = {
    "session_cache": ("global", 8000 + 9000 * 64),
    "serve": ("frame", 33000),
    "thread_scratch": ("thread_local", 22000),
    "anonymous mapping": ("mapping", 11000),
    "queue": ("shared", 50 * 48),
}


@pytest.fixture
def shapes(program):
    return program("scan/shapes.c", "-Wl,-z,now")


def report(metric, *arguments):
    arguments = "--by", metric, "--top", 0, *arguments
    return json.loads(tracereader("report", "--json", *arguments).stdout)


def caller(site):
    return site["stack"][0]["function"]


def assert_held(found):
    for name, expected in HELD.items():
        (holder,) = (each for each in found["holders"] if each["name"].startswith(name))
        assert (holder["kind"], holder["bytes"]) == expected
        assert sum(site["bytes"] for site in holder["sites"]) == holder["bytes"]
    assert found["holders"][0]["name"] == "session_cache"
    assert sum(holder["bytes"] for holder in found["holders"]) == found["bytes"]


@contextlib.contextmanager
def waiting(*command, **settings):
    env = {f"LIBTRACE_{name.upper()}": value for name, value in settings.items()}
    with started(*command, env=env | {"LD_PRELOAD": LIBTRACE}) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        assert process.communicate() == ("", "")
        assert process.returncode == 0


@pytest.mark.parametrize("mode", ["full", "heap"])
def test_the_first_site_is_the_line_to_fix(shapes, mode):
    found = report("unreachable", "--mode", mode, "--", shapes, "lost")
    sites = [(caller(site), (site["bytes"], site["direct_bytes"])) for site in found["sites"]]
    assert sites == list(LOST.items())
    assert found["sites"][0]["kept_bytes"] == TEXT
    assert (found["bytes"], found["blocks"]) == (sum(size for size, _ in LOST.values()), 9)
    assert found["certainty"] == "exact"


def test_stats_and_report_lead_with_the_unreachable():
    figures = stats("--", "sh", "-c", f"exec {LEAK}")
    assert (figures["unreachable_bytes"], figures["unreachable_blocks"]) == (100 * 4096, 100)
    by_command = {each["command"]: each["unreachable_bytes"] for each in figures["processes"]}
    assert by_command == {"leak": 100 * 4096, "sh": None}
    for command in "stats", "report":
        text = tracereader(command, "--", LEAK).stdout
        assert text.index("Unreachable") < text.index("Still allocated") < text.index("Peak heap")


@pytest.mark.parametrize("optimised", ["-O0", "-O2"])
def test_holders_are_named(program, optimised):
    command = program("scan/shapes.c", optimised), "held"
    assert_held(report("holders", "--", *command))
    text = tracereader("report", "--by", "holders", "--", *command).stdout
    assert "session_cache -> 1 block from rehash -> 9,000 blocks from add_session" in text


def test_a_stripped_programs_globals_have_their_offsets(program):
    largest = report("holders", "--", program("scan/shapes.c", "-s"), "held")["holders"][0]
    assert largest["name"].startswith("shapes+0x")
    assert (largest["kind"], largest["bytes"]) == HELD["session_cache"]


def test_a_trace_keeps_the_result_and_nothing_of_the_memory(shapes, tmp_path):
    file, copy = tmp_path / "run.trace", tmp_path / "copy.trace"
    tracereader("record", "-qo", file, "--", shapes, "churned")
    tracereader("save", "-o", copy, file)
    for source in file, copy:
        assert_held(report("holders", source))
        assert stats(source)["unreachable_bytes"] == OWNER + TEXT
    assert stats("--min-size", 100, file)["unreachable_bytes"] == TEXT
    assert report("unreachable", "--function", "make_text", file)["bytes"] == TEXT
    assert report("unreachable", "--thread", "shapes", file)["bytes"] is None


@pytest.mark.parametrize("settings", [{"size": "256K"}, {"mode": "heap"}])
def test_a_running_process_is_scanned_after_a_wrap(shapes, settings):
    with waiting(shapes, "churned", "wait", **settings) as process:
        found = report("unreachable", "-p", process.pid)
        assert (found["bytes"], found["certainty"]) == (OWNER + TEXT, "exact")
        assert found["stopped_ns"] > 0
        assert_held(report("holders", "-p", process.pid))
        assert (
            "was stopped for" in tracereader("report", "--by", "holders", "-p", process.pid).stdout
        )


def test_no_other_command_stops_a_process(shapes, tmp_path):
    def switches():
        return Path(f"/proc/{process.pid}/status").read_text().split("voluntary_ctxt", 1)[1]

    with waiting(shapes, "lost", "wait") as process:
        wait_until(lambda: "S (sleeping)" in Path(f"/proc/{process.pid}/status").read_text())
        before = switches()
        assert "not ended" in stats("-p", process.pid)["scan_note"]
        for command in ["report"], ["report", "--by", "leaks"], ["save", "-o", tmp_path / "t"]:
            tracereader(*command, "-p", process.pid)
        tracereader("check", "--max-leaked", 0, "-p", process.pid, status=1)
        assert switches() == before
        report("unreachable", "-p", process.pid)
        assert switches() != before


def test_a_block_that_is_being_resized_keeps_what_it_points_to(shapes):
    with waiting(shapes, "resizing", "wait", mode="heap") as process:
        for _ in range(5):
            assert report("unreachable", "-p", process.pid)["bytes"] == 0


@pytest.mark.parametrize("allocator", [None, "jemalloc", "mimalloc", "tcmalloc"])
def test_freed_memory_is_no_root(shapes, allocator):
    chosen = ["--allocator", allocator] if allocator else []
    found = report("unreachable", *chosen, "--", shapes, "stale")
    assert (found["bytes"], found["certainty"]) == (STALE_BYTES, "exact")
    assert stats(*chosen, "--", shapes, "threads")["unreachable_bytes"] == 1001 + 2002
    assert_held(report("holders", *chosen, "--", shapes, "held"))


@pytest.mark.parametrize(
    ("shape", "lost"), [("large", (256 << 20) + 1 + 222), ("failing", 0), ("forked", STALE_BYTES)]
)
def test_known_answers(shapes, shape, lost):
    figures = stats("--", shapes, shape)
    assert (figures["unreachable_bytes"], figures["scan_note"]) == (lost, None)


@pytest.mark.parametrize(
    "how",
    ["as_daemon", "other_user", "other_root", "all_closed", "no_descriptor", "by_syscall", "all"],
)
def test_a_process_that_confines_itself_is_scanned(program, how):
    confined = program("scan/confined.c", "-Wl,-z,now")
    if support.run(confined, how, status=None).returncode:
        pytest.skip("the system does not allow it")
    figures = stats("--", confined, how)
    assert (figures["unreachable_bytes"], figures["scan_note"]) == (4008, None)
    tracereader("check", "--max-leaked", 4008, "--", confined, how)


def test_threads_that_nobody_joined_are_leaks(shapes):
    found = report("unreachable", "--", shapes, "unjoined")
    (site,) = found["unjoined_threads"]["sites"]
    assert (found["bytes"], site["blocks"], site["bytes"]) == (0, 3, 3 << 20)
    assert caller(site) == "forget_threads"
    text = tracereader("check", "--max-leaked", 0, "--", shapes, "unjoined", status=1).stdout
    assert "in 3 threads" in text and "forget_threads" in text


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--mode", "sampled", "--", LEAK], "sampled mode"),
        (["--no-scan", "--", LEAK], "did not wait"),
        (["--", "sh", "-c", "kill -9 $$"], "killed"),
    ],
)
def test_without_a_scan_the_figures_are_null(arguments, reason):
    figures = stats(*arguments)
    assert figures["unreachable_bytes"] is figures["unreachable_blocks"] is None
    assert reason in figures["scan_note"]


def test_a_bare_preload_has_no_scan(trace):
    found = report("unreachable", trace(LEAK).folder)
    assert (found["bytes"], found["sites"]) == (None, []) and "did not wait" in found["note"]


def test_a_process_that_has_a_tracer_says_so(tmp_path):
    support.require("strace")
    figures = stats("--process", "leak", "--", "strace", "-o", tmp_path / "calls", LEAK)
    assert figures["unreachable_bytes"] is None
    assert "already traced by strace" in figures["scan_note"]


def tracer_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])


def test_killing_the_reader_in_mid_scan_leaves_the_program_running(program):
    with waiting(program(WORKLOADS / "sessions.c"), 500_000, "table", mode="heap") as process:
        was_caught = False
        while not was_caught:
            with started(TRACEREADER, "report", "--by", "holders", "-p", process.pid) as reader:
                while reader.poll() is None and not tracer_of(process.pid):
                    pass
                reader.send_signal(signal.SIGSTOP)
                was_caught = tracer_of(process.pid) != 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_program_exits_without_its_recorder(shapes, number):
    with started(TRACEREADER, "stats", "--", shapes, "lost", "wait") as recorder:
        assert recorder.stdout.readline() == "ready\n"
        child = int(Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text())
        ended = os.pidfd_open(child)
        recorder.send_signal(number)
        recorder.stdin.close()
        assert select.select([ended], [], [], support.TIMEOUT_SECONDS)[0]
        os.close(ended)


def test_real_programs_get_valgrinds_verdict():
    support.require("valgrind", "time")
    bench = sys.executable, "-B", TOP / "tests/bench/bench.py", "--build", BUILD
    output = run(*bench, "--benchmarks=verdicts", "--variants=sort,expr,perl,xz,troff").stdout
    assert output.count("\n| ") == 7


def test_check_says_when_freed_memory_may_hide_a_leak(program, tmp_path):
    source = tmp_path / "inheriting.c"
    source.write_text(
        "#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>\n"
        "void **volatile table;\n"
        "int main(void) { table = malloc(8); if (fork()) wait(0); else *table = malloc(100); }\n"
    )
    for chosen, may_hide in ([], False), (["--allocator=jemalloc"], True):
        command = ["--max-leaked=0", *chosen, "--", program(source)]
        leaked = json.loads(tracereader("check", "--json", *command).stdout)["limits"]["leaked"]
        assert (leaked["largest"], leaked["lower_bound"]) == (0, may_hide)
        assert (
            "hide a leak" in " ".join(tracereader("check", *command).stdout.split())
        ) == may_hide


@pytest.mark.parametrize("allocator", [[], ["--allocator=jemalloc"]])
def test_the_frames_that_called_main_hide_no_leak(program, tmp_path, allocator):
    """They take the place of a constructor's, and leave some of its words as they were."""
    source = tmp_path / "before_main.c"
    source.write_text(
        "#include <stdlib.h>\n__attribute__((constructor)) static void lose(void) {\n"
        "void *volatile copies[16], *block = malloc(4096);\n"
        "for (int i = 0; i < 16; i++) copies[i] = block; }\n"
        "int main(int argc, char **argv) { if (argc > 1) exit(0); }\n"
    )
    for arguments in [], ["exit"]:
        assert stats(*allocator, "--", program(source), *arguments)["unreachable_bytes"] == 4096


def test_a_function_that_main_has_jumped_to_holds_its_blocks(program, tmp_path):
    source = tmp_path / "walk.c"
    source.write_text(
        "#include <ftw.h>\n#include <stdlib.h>\n"
        "static int stop(const char *path, const struct stat *status, int kind) { exit(0); }\n"
        'int main(void) { return ftw("/", stop, 1); }\n'
    )
    figures = stats("--", program(source, "-O2"))
    assert figures["allocations"] > figures["frees"] and figures["unreachable_bytes"] == 0


def test_the_keys_of_jemallocs_cache_are_no_roots(program, tmp_path):
    """They are multiples of 1 GiB, where now and then a thread's first block lies."""
    source = tmp_path / "on_a_key.c"
    source.write_text(
        "#include <stdlib.h>\n__thread void *volatile kept;\n"
        "int main(void) { kept = aligned_alloc(1 << 30, 4096); kept = malloc(100); }\n"
    )
    assert stats("--allocator=jemalloc", "--", program(source))["unreachable_bytes"] == 4096


def test_the_c_library_is_known_though_its_mapping_is_in_pieces(program):
    figures = stats("--", program("scan/looks_up.c"))
    assert (figures["unreachable_bytes"], figures["scan_note"]) == (100, None)
